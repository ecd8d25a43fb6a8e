package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestOrdinaryConversationsAreInspectedTrainedAndProbedWithNoKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := fixture.Desks(36, true)
	train, valid := "dataset_name="+fixture.Write(t, rows[:30]), fixture.Write(t, rows[30:])
	model := "model_name_or_path=" + golden.Model("llama") // its template has no tools

	shown, notices := call(t, 0, "inspect", "agent", train, model)
	if !strings.Contains(shown, `hinge: at step 1, where the row has `) || !strings.Contains(notices, `"status: open" is followed by stop in`) {
		t.Errorf("inspect gives:\n%s\n%s", notices, shown)
	}

	call(t, 0, "sft", "agent", train, model, "max_steps=1", "probe.episodes=0")
	printed, _ := call(t, 0, "probe", "runs/agent", "--data", valid, "probe.run=replaced")
	for _, want := range []string{"The worst example is row", "heed sft agent dataset_name=TRAIN"} {
		if !strings.HasPrefix(printed, "cannot_act: ") || !strings.Contains(printed, want) {
			t.Errorf("the probe does not open with its verdict, or lacks %q:\n%s", want, printed)
		}
	}
	var line struct{ Verdict string }
	printed, _ = call(t, 0, "probe", "runs/agent", "--data", valid, "probe.run=replaced", "probe.episodes=1", "--json")
	if err := json.Unmarshal([]byte(printed), &line); err != nil || line.Verdict != "undecided" {
		t.Errorf("one episode gives the verdict %q (%v)", line.Verdict, err)
	}
}
