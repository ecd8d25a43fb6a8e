package eval

import (
	"context"
	"strings"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/testkit/golden"
)

// rule is a policy made of a function.
type rule func(*env.Episode) string

func (r rule) Act(_ context.Context, episodes []*env.Episode) (actions []env.Action, _ error) {
	for _, e := range episodes {
		actions = append(actions, env.Action{Response: r(e), Command: r(e)})
	}
	return actions, nil
}

func (rule) End(*env.Episode) {}

func TestSuccessIsGivenApartForHeldOutTypes(t *testing.T) {
	suite := suiteOf(t, "house:0-39", 20, "pick_cool_then_place_in_recep")
	var cold, steps float64
	for _, r := range golden.Must(suite.splits[0].Expert(t.Context(), 20)) {
		if strings.Contains(r.Task, "cold") {
			cold++
		} else {
			steps += float64(r.Steps())
		}
	}
	cannotCool := rule(func(e *env.Episode) string {
		if strings.Contains(e.Task, "cold") {
			return "shiver"
		}
		return golden.Must(alfworld.Expert{}.Act(t.Context(), []*env.Episode{e}))[0].Command
	})
	saved := map[string]int{}
	line := golden.Must(suite.Play(t.Context(), cannotCool, func(string) {}, func(name string, text []byte) error {
		saved[name] = strings.Count(string(text), "\n")
		return nil
	}))
	for key, want := range map[string]float64{
		"new/episodes": 40.0, "new/success": (40 - cold) / 40, "new/invalid": 20 * cold / (20*cold + steps),
		"new/trained/success": 1.0, "new/trained/steps": steps / (40 - cold), "new/trained/invalid": 0.0,
		"new/holdout/success": 0.0, "new/holdout/episodes": cold, "new/holdout/steps": 20.0,
		"new/type/pick_cool_then_place_in_recep/success": 0.0, "new/type/look_at_obj_in_light/success": 1.0,
	} {
		if got, ok := line.Number("eval/" + key); !ok || got != want {
			t.Errorf("eval/%s = %v, want %v", key, got, want)
		}
	}
	if saved["new.jsonl"] != 40 {
		t.Errorf("transcripts: %v", saved)
	}
}
