package eval

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/run"
)

// proposer acts by a rule, and proposes what another gives after that.
type proposer struct {
	rule
	others func(e *env.Episode, draws int) []string
}

func (p proposer) Propose(_ context.Context, episodes []*env.Episode, draws int) ([][]env.Action, error) {
	proposals := make([][]env.Action, len(episodes))
	for i, e := range episodes {
		commands := []string{p.rule(e)}
		for _, command := range p.others(e, draws) {
			if !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
		for _, command := range commands {
			proposals[i] = append(proposals[i], env.Action{Response: command, Command: command})
		}
	}
	return proposals, nil
}

// marksStep is sure that the same step of each game is its first mistake.
type marksStep int

func (m marksStep) Chances(_ context.Context, _ string, steps []string) ([]float64, error) {
	chances := make([]float64, len(steps)+1)
	chances[min(int(m), len(steps))] = 1
	return chances, nil
}

func wantMetrics(t *testing.T, line run.Line, prefix string, want map[string]float64) {
	t.Helper()
	for key, value := range want {
		if got, ok := line.Number(prefix + key); !ok || math.Abs(got-value) > 1e-9 {
			t.Errorf("%s%s = %v, want %v", prefix, key, got, value)
		}
	}
}

func TestGoingBackRescuesAndSpoils(t *testing.T) {
	// The player follows the expert, but never recovers once it has sulked, as it does at step 1 of house:2.
	// Its other proposal is the expert's there, and to sulk in house:3. In house:4 it has none.
	player := proposer{
		rule: func(e *env.Episode) string {
			if n := len(e.Steps); e.Name == "house:2" && n == 1 || n > 0 && e.Steps[n-1].Command == "sulk" {
				return "sulk"
			}
			return expertSays(t, e)
		},
		others: func(e *env.Episode, draws int) []string {
			if draws != 8 {
				t.Errorf("%d draws", draws)
			}
			return map[string][]string{"house:2": {expertSays(t, e), "dance"}, "house:3": {"sulk"}}[e.Name]
		},
	}
	s := suiteOf(t, "house:2-4", 20)
	line, files := playAll(t, s, player, Mistakes, Locate(marksStep(1)), s.Backtrack(player))

	wantMetrics(t, line, "eval/new/", map[string]float64{"success": 2.0 / 3, "mistake/marked": 1, "mistake/constant": 1,
		"mistake/chance": 1.0 / 20, "mistake/agree": 1, "mistake/over_chance": 0.95, "mistake/over_constant": 0,
		"mistake/located": 3, "mistake/false_alarms": 2, "mistake/false_alarms_n": 2})
	wantMetrics(t, line, "eval/new/backtrack/", map[string]float64{
		"expert/rescued": 1, "expert/rescued_n": 1, "expert/spoiled_n": 0, "expert/success": 1, "expert/diverged": 0,
		"locator/rescued": 1, "locator/spoiled": 1, "locator/spoiled_n": 2, "locator/unchanged": 1,
		"locator/success": 2.0 / 3, "locator/success_either": 1, "locator/gain": 0, "expert/gain": 1.0 / 3, "expert/gain_n": 3,
		"random/rescued_n": 1, "random/spoiled": 1, "random/spoiled_n": 2, "random/unchanged": 1,
	})
	first, second := files["new.jsonl"][0], files["new.back-to-expert.jsonl"][0]
	if *first.Located != 1 || *second.WentBack != 1 || !second.Won || second.FirstMistake != nil ||
		!slices.Equal(first.Messages[:3], second.Messages[:3]) {
		t.Errorf("after %+v the second try is %+v", first, second)
	}
	if n := len(files["new.back-to-locator.jsonl"]); n != 2 {
		t.Errorf("%d transcripts, want the 2 games that changed", n)
	}

	line, files = playAll(t, s, player, Locate(marksStep(99)), s.Backtrack(player))
	wantMetrics(t, line, "eval/new/mistake/", map[string]float64{"agree": 0, "agree_n": 1, "located": 0, "false_alarms": 0})
	if files["new.jsonl"][0].Located != nil || line.Has("eval/new/backtrack/locator/success") {
		t.Error("a game in which the locator finds no mistake is marked, or played again")
	}
}

func TestTheBestConstantCountsFromEitherEnd(t *testing.T) {
	for want, marks := range map[float64][]Mark{
		0.5:  {{Known: 1, Steps: 3}, {Known: 1, Steps: 4}, {Known: 0, Steps: 4}, {Known: 4, Steps: 5}},
		0.75: {{Known: 2, Steps: 3}, {Known: 3, Steps: 4}, {Known: 2, Steps: 4}, {Known: 4, Steps: 5}},
	} {
		if got := Guesses(marks)["mistake/constant"]; got != want {
			t.Errorf("%v: the best constant hits %v, want %v", marks, got, want)
		}
	}
}

func TestTheRandomStepIsAnyOfTheGames(t *testing.T) {
	s, seen := suiteOf(t, "house:0", 1), map[int]bool{}
	for seed := range uint64(50) {
		seen[*s.locate("random", recordOf(seed, "a", "b", "c"))] = true
	}
	if len(seen) != 3 || !seen[0] || !seen[2] {
		t.Errorf("went back to %v of 3 steps", seen)
	}
}

func TestAReplayThatMeetsOtherObservationsIsNoticed(t *testing.T) {
	f := fork{recordOf(0, "a", "b", "c"), 1}
	for want, second := range map[bool][]string{false: {"a", "b", "x"}, true: {"a", "x", "c"}} {
		if got := f.diverged(recordOf(0, second...).Episode); got != want {
			t.Errorf("%v: diverged = %v", second, got)
		}
	}
}

func recordOf(seed uint64, observations ...string) play.Record {
	r := play.Record{Episode: &env.Episode{Seed: seed}, Admissible: make([][]string, len(observations))}
	for _, o := range observations {
		r.Episode.Steps = append(r.Episode.Steps, env.Step{State: env.State{Observation: o}})
	}
	return r
}
