package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestRunFoldersOfEachFormatStillResume(t *testing.T) {
	for _, name := range []string{"format1/sft", "format1/lora", "format1/grpo"} {
		t.Run(name, func(t *testing.T) {
			root := filepath.Join(t.TempDir(), "moved [1]")
			if err := os.CopyFS(root, os.DirFS(golden.Path("testdata", filepath.Dir(name)))); err != nil {
				t.Fatal(err)
			}
			t.Chdir(root)
			dir := filepath.Base(name)
			args, want := []string{"resume", dir, "model_name_or_path=model"}, golden.Must(golden.Metrics(dir))
			if dir != "grpo" {
				args = append(args, "dataset_name=episodes.jsonl")
			}
			if _, log := call(t, 0, args...); !strings.Contains(log, "Training steps 2 to 4") {
				t.Fatalf("the run did not go on from its checkpoint:\n%s", log)
			}
			got := golden.Must(golden.Metrics(dir))
			if len(got) != len(want) {
				t.Fatalf("%d lines of metrics, want %d", len(got), len(want))
			}
			for i, line := range want {
				for _, key := range []string{"loss", "grad_norm", "learning_rate", "num_tokens"} {
					value := line[key].(float64)
					golden.Near(t, fmt.Sprint(key, " at step ", line["step"]), got[i][key].(float64), value, 1e-4*max(1, math.Abs(value)))
				}
			}
		})
	}
}
