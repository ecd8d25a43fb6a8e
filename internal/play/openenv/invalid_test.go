package openenv

import (
	"strings"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/envtest"
)

func TestAnActionThatAValidatorRefusesIsInvalidAndScored(t *testing.T) {
	const raised = `{"type":"error","data":{"code":"SESSION_ERROR","message":"Unable to serialize unknown type: <class 'ValueError'>"}}`
	for _, repeats := range []bool{true, false} {
		s := (&envtest.Server{Capacity: 1, Answer: func(r envtest.Request) string {
			if strings.Contains(string(r.Data), "jump") {
				return raised
			} else if !repeats && r.Start > 1 && r.Step == 1 {
				return envtest.Observation(`"text":"Another road."`, "0.5", false)
			}
			return envtest.Usual
		}}).Start(t)
		e := connect(t, Options{URL: s.URL}).Episode(Game{Seed: 1})
		if err := env.Play(t.Context(), script("go", "jump", "go"), []*env.Episode{e}, env.Rollout{Batch: 1, MaxSteps: 4}); err != nil {
			t.Fatal(err)
		}
		steps, total := 3, 1.0
		if !repeats {
			steps, total = 2, 0.5
		}
		if e.Lost != nil || len(e.Steps) != steps || e.Return() != total || e.State.Won != repeats || !e.Steps[0].Valid() ||
			e.Steps[1].Valid() {
			t.Errorf("where the game repeats (%v), got %+v", repeats, e)
		}
	}
}
