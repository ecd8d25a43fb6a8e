package eval

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

// suiteOf has one split, named new.
func suiteOf(t *testing.T, games string, maxSteps int, heldOut ...string) *Suite {
	return golden.Must(Load(t.Context(), play.NewLoader(play.Options{}), Options{
		Games: map[string]string{"new": games}, HeldOut: heldOut, Batch: 32, MaxSteps: maxSteps, Seed: 42,
		Decoding: "free", Notify: func(string) {},
	}))
}

// playAll returns the suite's metrics, and the records in each file that it saves.
func playAll(t *testing.T, s *Suite, policy env.Policy, analyses ...Analysis) (run.Line, map[string][]play.Record) {
	files := map[string][]play.Record{}
	return golden.Must(s.Play(t.Context(), policy, func(string) {}, func(name string, text []byte) error {
		for line := range strings.Lines(string(text)) {
			var r play.Record
			if err := json.Unmarshal([]byte(line), &r); err != nil {
				return err
			}
			files[name] = append(files[name], r)
		}
		return nil
	}, analyses...)), files
}

func expertSays(t *testing.T, e *env.Episode) string {
	return golden.Must(alfworld.Expert{}.Act(t.Context(), []*env.Episode{e}))[0].Command
}

func TestEachWayOfLosingIsNamedAndItsFirstMistakeMarked(t *testing.T) {
	// house:2 asks to "bring hot plate to bench". Each policy follows the expert until it holds the plate.
	for failure, c := range map[string]struct {
		then    []string // over and over
		mistake int      // among those
	}{
		"other_task":     {[]string{"go fridge", "chill plate", "go bench", "put plate", "go sink", "go oven", "go desk", "go shelf"}, 0},
		"wrong_verb":     {[]string{"go oven", "go sink", "wash plate"}, 1},
		"invalid_action": {[]string{"go oven", "boil plate", "boil it"}, 1},
		"loop":           {[]string{"go oven", "go sink"}, 1},
		"out_of_steps":   {[]string{"go sink", "go oven", "go desk", "go shelf", "go fridge", "go trunk", "go bench"}, 0},
	} {
		took := -1
		line, files := playAll(t, suiteOf(t, "house:2", 14), rule(func(e *env.Episode) string {
			if took < 0 && e.State.Observation == "you hold plate" {
				took = len(e.Steps)
			}
			if took < 0 {
				return expertSays(t, e)
			}
			return c.then[(len(e.Steps)-took)%len(c.then)]
		}))
		if r := files["new.jsonl"][0]; r.Failure != failure || *r.FirstMistake != took+c.mistake ||
			(r.Solved == "bring cold plate to bench.") != (failure == "other_task") {
			t.Errorf("%s: got %s (%q) from step %d, with the plate in hand at %d", failure, r.Failure, r.Solved, *r.FirstMistake, took)
		}
		for key, want := range map[string]any{"failure/" + failure: 1.0, "failure/wrong_object": 0.0, "stage/took": 1.0,
			"stage/changed": 0.0, "stage/lit": nil, "unstaged": 0.0} {
			if got, ok := line.Number("eval/new/" + key); ok != (want != nil) || ok && got != want {
				t.Errorf("%s: %s = %v, want %v", failure, key, got, want)
			}
		}
	}
}

func TestAGameWithNoStagesIsCountedAndItsFailureStillNamed(t *testing.T) {
	step := env.Step{Action: env.Action{Command: "buy"}}
	records := []play.Record{
		{Episode: &env.Episode{Steps: []env.Step{step}, State: env.State{Done: true}}},
		{Episode: &env.Episode{}, Resigned: true},
		{Episode: &env.Episode{}, Won: true},
		{Episode: &env.Episode{Steps: []env.Step{step, step, step}}},
	}
	if err := review(&play.Set{Games: make([]play.Game, 4)}, records); err != nil {
		t.Fatal(err)
	}
	m := score(records)
	if m["unstaged"] != 4 || m["failure/ended"] != 0.25 || m["failure/too_long"] != 0.25 || m["failure/loop"] != 0.25 ||
		m["stage/found_n"] != 0 {
		t.Errorf("got %v", m)
	}
}
