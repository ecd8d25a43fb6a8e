package train

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
	"github.com/heed/heed/internal/testkit/golden"
)

// maskFile writes a mask for a tiny model that chooses every nth weight of each tensor, or none if n is 0.
func maskFile(t *testing.T, family string, n int) string {
	dims, path := golden.Must(model.Open(golden.Model(family))).Config.Shapes(), filepath.Join(t.TempDir(), "mask.safetensors")
	file := golden.Must(os.Create(path))
	defer file.Close()
	check(t, weights.WriteMask(file, dims, func(name string) ([]byte, error) {
		size := 1
		for _, d := range dims[name] {
			size *= d
		}
		chosen := make([]byte, size)
		for i := 0; n > 0 && i < size; i += n {
			chosen[i] = 1
		}
		return chosen, nil
	}))
	return path
}

func TestOnlyTheWeightsInTheMaskMove(t *testing.T) {
	t.Parallel()
	settings := []string{"max_steps=4", "weight_decay=0.1"}
	third := append(slices.Clone(settings), "weight_mask="+maskFile(t, "llama", 3))
	job := newJob(t, third...)
	masked := train(t, job)
	after := readWeights(t, checkpoint(job, 4))
	for name, before := range readWeights(t, job.Model) {
		for i := range before {
			if moved := before[i] != after[name][i]; moved != (i%3 == 0) && before[i] != 0 {
				t.Fatalf("%s[%d] moved: %v", name, i, moved)
			}
		}
	}

	stopped := newJob(t, third...)
	trainUntil(t, stopped, 2)
	wantError(t, Resume(t.Context(), stopped.OutputDir, []string{"weight_mask=" + maskFile(t, "llama", 2)}, WithLog(io.Discard)),
		"weight_mask has changed")
	check(t, Resume(t.Context(), stopped.OutputDir, nil, WithLog(io.Discard)))
	wantSameBits(t, stopped, job)

	plain, all := newJob(t, settings...), newJob(t, append(settings, "weight_mask="+maskFile(t, "llama", 1))...)
	if whole := train(t, plain)[0]["grad_norm"].(float64); masked[0]["grad_norm"].(float64) > 0.8*whole {
		t.Errorf("the masked gradient's norm is %v, and the whole one's %g", masked[0]["grad_norm"], whole)
	}
	train(t, all)
	wantSameBits(t, all, plain)
}

func TestAMaskThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	wantError(t, SFT(t.Context(), newJob(t, "weight_mask="+maskFile(t, "llama", 0)), WithLog(io.Discard)), "chooses no weight")
	wantError(t, SFT(t.Context(), newJob(t, "weight_mask="+maskFile(t, "qwen3", 1)), WithLog(io.Discard)), "weight_mask", "heed diff")
}
