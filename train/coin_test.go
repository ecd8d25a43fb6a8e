package train

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestCoINEqualsPyTorchHoweverTheUpdateIsSplit(t *testing.T) {
	t.Parallel()
	var rows []string
	for _, line := range episodes()[:4] {
		var row struct {
			Messages   []map[string]any
			Task, Swap string
		}
		check(t, json.Unmarshal([]byte(line), &row))
		first := slices.IndexFunc(row.Messages, func(m map[string]any) bool { return m["role"] == "assistant" })
		rows = append(rows, string(golden.Must(json.Marshal(map[string]any{"messages": row.Messages[:first+1], "task": row.Task,
			"paraphrases": row.Swap}))))
	}
	data := dataFile(t, rows...)
	for _, c := range golden.Read(t, "coin").Cases {
		for _, split := range [][]string{nil, {"per_device_train_batch_size=1", "gradient_accumulation_steps=4"}} {
			job := newJob(t, slices.Concat(overridesOf(c.Config), split,
				[]string{"dataset_name=" + data, "augmentation.paraphrase_table=" + data})...)
			compareLines(t, train(t, job), c.Updates, 1e-4)
		}
	}
}

func TestEveryArmAtOnceResumesExactly(t *testing.T) {
	t.Parallel()
	settings := []string{"model_name_or_path=scratch:house", "dataset_name=house:0-11", "per_device_train_batch_size=4", "max_steps=4",
		"coin_weight=1",
		"augmentation={paraphrase: 0.5, rename: 0.5, relabel: 0.5}", "prompt.task_boost=1", "task_perturbation={swap: removed, margin: 1}"}
	whole, broken := newJob(t, settings...), newJob(t, settings...)
	train(t, whole)
	trainUntil(t, broken, 2)
	broken.Resume = "auto"
	train(t, broken)
	wantSameBits(t, broken, whole)
}
