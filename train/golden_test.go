package train

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestUpdatesAndAttentionEqualTransformers(t *testing.T) {
	t.Parallel()
	for _, name := range append(golden.Families(), "llama-reasoning", "qwen3-reasoning") {
		g := golden.Read(t, name)
		data := dataFile(t, readLines(golden.Path(g.Data))[:len(g.Rows)]...)
		for caseName, c := range g.Cases {
			t.Run(name+"/"+caseName, func(t *testing.T) { compareRun(t, g, c, golden.Path(g.Model), data, 1e-4) })
		}
	}
}

// compareRun trains a golden's case, and holds every figure of the run against it.
func compareRun(t *testing.T, g *golden.File, c golden.Case, modelDir, data string, tolerance float64) {
	job := newJob(t, append(overridesOf(c.Config), "model_name_or_path="+modelDir, "dataset_name="+data,
		"probe.dataset="+inAnotherGame(t, data),
		"probe.episodes=8", "probe.run=none")...)
	lines := train(t, job)
	compareLines(t, lines[:1], []map[string]float64{g.Probe}, tolerance/10)
	compareLines(t, lines[1:], c.Updates, tolerance)
	compareLines(t, lines[len(lines)-1:], []map[string]float64{{"probe/nll": c.NLL}}, tolerance)

	var heads map[string]json.RawMessage
	check(t, json.Unmarshal(golden.Must(os.ReadFile(filepath.Join(job.OutputDir, "attention", "step-0.json"))), &heads))
	for region, want := range g.Heads {
		var got [][]float64
		check(t, json.Unmarshal(heads["attention/"+region], &got))
		for l := range want {
			for h := range want[l] {
				golden.Near(t, fmt.Sprintf("%s in layer %d, head %d", region, l, h), got[l][h], want[l][h], tolerance/10)
			}
		}
	}

	before, after := readWeights(t, modelDir), readWeights(t, checkpoint(job, job.MaxSteps))
	for name, want := range c.Distance {
		golden.Near(t, name+" moved", distance(before[name], after[name]), want, 20*tolerance*want)
	}
}

func compareLines(t *testing.T, got []map[string]any, want []map[string]float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%d lines of metrics, want %d", len(got), len(want))
	}
	worst := 0.0
	for i := range want {
		for key, value := range want[i] {
			logged, ok := got[i][key].(float64)
			if !ok {
				t.Fatalf("step %v has no %s", got[i]["step"], key)
			}
			scale := max(1, math.Abs(value))
			if key == "learning_rate" {
				scale = value
			}
			golden.Near(t, fmt.Sprintf("%s at step %v", key, got[i]["step"]), logged, value, tolerance*scale)
			worst = max(worst, math.Abs(logged-value)/max(1, scale))
		}
	}
	t.Logf("largest difference %.1e", worst)
}

func TestPlainTrainingLogsWhatTRLDoes(t *testing.T) {
	t.Parallel()
	g := golden.Read(t, "trl")
	job := newJob(t, append(overridesOf(g.Config), "dataset_name="+dataFile(t, episodes()[:4]...))...)
	compareLines(t, train(t, job), g.Updates, 1e-4)
}
