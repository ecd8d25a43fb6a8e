package measure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/testkit/envtest"
	"github.com/heed/heed/internal/testkit/golden"
)

// check tries a job's reward, in which go:own is the given function.
func check(t *testing.T, own func(*env.Episode) float64, overrides ...string) (*RewardCheck, error) {
	job := golden.Must(configs.LoadAs("grpo", "", append([]string{"model_name_or_path=m", "probe.episodes=0", "env.max_steps=20"},
		overrides...)))
	games := play.NewLoader(play.Options{Server: job.OpenEnv, Notify: func(string) {}})
	defer games.Close()
	set := &play.Set{}
	if job.Dataset == "" {
		set = golden.Must(games.Load(t.Context(), job.Env.Games, 0))
	} else {
		for _, row := range golden.Must(read.Files(t.Context(), []string{job.Dataset},
			read.Options{Prompts: true, KeepAll: true})).Episodes {
			set.Games = append(set.Games, play.PromptGame(row, "", ""))
		}
	}
	scorer := golden.Must(reward.Open(reward.Options{Reward: job.Reward, Dataset: job.Dataset}, set, map[string]reward.Func{
		"own": func(_ context.Context, e *env.Episode, _ map[string]json.RawMessage) (float64, error) {
			return own(e), nil
		},
	}))
	if job.Dataset != "" {
		return CheckPromptReward(t.Context(), set, scorer, "")
	}
	return CheckGameReward(t.Context(), set, scorer, play.PlayOptions{Batch: 8, MaxSteps: job.Env.MaxSteps})
}

func dataset(t *testing.T, answers ...any) string {
	var text []byte
	for i, answer := range answers {
		text = fmt.Appendf(text, "{\"prompt\": \"Q%d\", \"answer\": %s}\n", i, golden.Must(json.Marshal(answer)))
	}
	path := filepath.Join(t.TempDir(), "rows.jsonl")
	if err := os.WriteFile(path, text, 0o666); err != nil {
		t.Fatal(err)
	}
	return "dataset_name=" + path
}

func TestTiesAreSharedAndWhatIsUnscoredIsLeftOut(t *testing.T) {
	nan := math.NaN()
	var comparisons []comparison
	var rewards []float64
	for i, own := range [][]float64{{1, 0, 0, 0}, {1, 1, 0, 1}, {0, 0, 2}, {1, nan, 0}, {nan, 0}, {1, nan}, {1}} {
		comparisons = append(comparisons, comparison{fmt.Sprint("game ", i), make([]reward.Played, len(own)), []string{"a", "b", "c", "d"}})
		rewards = append(rewards, own...)
	}
	row, worst := tally(comparisons, rewards)
	golden.Near(t, "first", row.First.Value, (1+1.0/3+0+1)/4, 1e-12)
	golden.Near(t, "chance", row.Chance, (1.0/4+1.0/4+1.0/3+1.0/2)/4, 1e-12)
	if row.First.N != 4 || row.Tied != 0.25 || row.Beaten != 0.25 || worst != `in game 2, the wrong "c" gets 2 and the right "a" gets 0` {
		t.Errorf("%+v: %s", row, worst)
	}
}

func TestInTheHouseWinningRanksFirstAndPayForStepsDoesNot(t *testing.T) {
	steps := func(e *env.Episode) float64 { return float64(len(e.Steps)) }
	r := golden.Must(check(t, steps, "env.games=house:0-29", "reward_funcs=[env, go:own]", "reward_weights=[1, 0.5]"))
	stoppedEnv, stoppedSteps, endedEnv, endedSum := r.Rows[0], r.Rows[1], r.Rows[3], r.Rows[5]
	if stoppedEnv.Beaten != 0 || stoppedEnv.Tied < 0.5 || stoppedEnv.Tied == 1 || stoppedEnv.First.N != 30 {
		t.Errorf("the return tells only a last step from a wrong one, but got %+v", stoppedEnv)
	}
	if stoppedSteps.Tied != 1 || stoppedSteps.First.Value != stoppedSteps.Chance {
		t.Errorf("stopped episodes are equally long, but got %+v", stoppedSteps)
	}
	if endedEnv.First.Value != 1 || endedSum.Beaten != 1 || !strings.HasPrefix(r.Notes[len(r.Notes)-1], "Worst, played out: in house:") {
		t.Errorf("%+v\n%+v\n%q", endedEnv, endedSum, r.Notes)
	}
	if cost := golden.Must(check(t, steps, "env.games=house:0-29", "reward_funcs=[env, go:own]",
		"reward_weights=[1, -0.5]")).Rows[4]; cost.First.Value != 1 {
		t.Errorf("as a penalty, steps give %+v", cost)
	}
}

func TestOnAServerTheWrongActionsAreTheExpertsOthers(t *testing.T) {
	s := (&envtest.Server{Answer: func(r envtest.Request) string {
		word := fmt.Sprint("say ", r.Seed%4)
		switch {
		case r.Step == 0:
			return envtest.Observation(fmt.Sprintf(`"text":"Speak.","expert":%q`, word), "null", false)
		case r.Seed != 5 && strings.Contains(string(r.Data), word):
			return envtest.Observation(`"text":""`, "1", true)
		}
		return envtest.Observation(`"text":""`, "0", true)
	}}).Start(t)
	r := golden.Must(check(t, nil, "openenv.url="+s.URL, "env.games=openenv:0-5"))
	if row := r.Rows[1]; row.First.N != 5 || row.First.Value != 1 || row.Chance != 0.25 ||
		!slices.Equal(r.Notes, []string{"Left out, games that the expert does not win: 1."}) {
		t.Errorf("%+v", r)
	}
}

func TestOnlyTheAnswerOfAWorkedSolutionIsChanged(t *testing.T) {
	var seen []string
	note := func(e *env.Episode) float64 {
		seen = append(seen, e.Steps[0].Response)
		return 0
	}
	r := golden.Must(check(t, note, dataset(t, `2 is \boxed{2}, as 2 is`, "So:\n#### 1,000", 1000, []string{"7", "2"}, nil),
		"reward_funcs=[numeric, go:own]"))
	if !slices.Contains(seen, `2 is \boxed{7}, as 2 is`) || slices.Contains(seen, "So:\n#### 1000") {
		t.Errorf("the responses were %q", seen)
	}
	if numeric, blind := r.Rows[0], r.Rows[1]; numeric.First.Value != 1 || numeric.First.N != 4 || blind.Tied != 1 || len(r.Notes) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestAnswersAreMarkedAsTheRewardWantsThem(t *testing.T) {
	r := golden.Must(check(t, nil, dataset(t, "a", "b", "c"), "reward_funcs=regex", "reward.pattern=<answer>(?P<answer>.)<"))
	if row := r.Rows[0]; row.Scored != "<answer>answer</answer>" || row.First.Value != 1 {
		t.Errorf("%+v", row)
	}
}

func TestWithNothingKnownToBeRightThereIsNoCheck(t *testing.T) {
	for want, overrides := range map[string][]string{
		"different answers": {dataset(t, "Paris", "paris"), "reward_funcs=exact"},
		"answer_column":     {dataset(t, nil, nil), "reward_funcs=go:own"},
		"the expert wins 0": {"env.games=house:0-3", "env.max_steps=1"},
		"have no expert":    {"env.games=openenv:0-3", "openenv.url=" + (&envtest.Server{Observation: "text:string!"}).Start(t).URL},
	} {
		if _, err := check(t, nil, overrides...); !errors.Is(err, ErrNoTruth) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
