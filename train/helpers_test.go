package train

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

// newJob describes a short run of the tiny llama in a new folder.
func newJob(t *testing.T, overrides ...string) *configs.Job {
	return golden.Must(configs.Load("", append([]string{
		"model_name_or_path=" + golden.Model("llama"), "dataset_name=" + golden.Path("testdata", "episodes.jsonl"),
		"output_dir=" + filepath.Join(t.TempDir(), "run"), "device=cpu", "learning_rate=3e-3", "logging_steps=1", "probe.episodes=0",
		"eval.max_completion_length=8", // a random model never stops of itself
	}, overrides...)))
}

// train runs the job, and returns its metrics.
func train(t *testing.T, job *configs.Job) []map[string]any {
	t.Helper()
	check(t, SFT(t.Context(), job, WithLog(io.Discard)))
	return golden.Must(golden.Metrics(job.OutputDir))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func writeFile(t *testing.T, path string, lines ...string) string {
	check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return path
}

// dataFile writes rows to a new file.
func dataFile(t *testing.T, rows ...string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "episodes.jsonl"), rows...)
}

// inAnotherGame copies a data file so that it may be probed beside it. The oracles probe the rows that they train on, which a job refuses.
func inAnotherGame(t *testing.T, path string) string {
	rows := readLines(path)
	for i, row := range rows {
		rows[i] = `{"game": "other", ` + row[1:]
	}
	return dataFile(t, rows...)
}

func readLines(path string) []string {
	return strings.Split(strings.TrimSpace(string(golden.Must(os.ReadFile(path)))), "\n")
}

func episodes() []string { return readLines(golden.Path("testdata", "episodes.jsonl")) }

func exchange(user, assistant string) string {
	return fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}, {"role": "assistant", "content": %q}]}`, user, assistant)
}

// overridesOf spells a golden's configuration as overrides.
func overridesOf(config map[string]any) (overrides []string) {
	for key, value := range config {
		overrides = append(overrides, key+"="+strings.Trim(string(golden.Must(json.Marshal(value))), `"`))
	}
	return overrides
}

func checkpoint(job *configs.Job, step int) string {
	return filepath.Join(job.OutputDir, fmt.Sprint("checkpoint-", step))
}

func savedSteps(job *configs.Job) (steps []int) {
	for _, c := range golden.Must(run.Checkpoints(job.OutputDir)) {
		steps = append(steps, c.Step)
	}
	return steps
}

func readWeights(t *testing.T, dir string) map[string][]float32 {
	d := xlatest.Device(t)
	folder := golden.Must(job.Finder{}.Find(t.Context(), dir, "", true))
	m := golden.Must(golden.Must(folder.Open(t.Context())).Load(t.Context(), d, model.Options{}))
	defer m.Weights.Free()
	weights := map[string][]float32{}
	for name, w := range m.Weights {
		weights[name] = device.Download[float32](d, w)
	}
	return weights
}

func distance(a, b []float32) float64 {
	var sum float64
	for i := range a {
		sum += float64(a[i]-b[i]) * float64(a[i]-b[i])
	}
	return math.Sqrt(sum)
}

// wantSameBits compares two finished runs' last checkpoints and metrics, byte for byte.
func wantSameBits(t *testing.T, got, want *configs.Job) {
	t.Helper()
	last := fmt.Sprint("checkpoint-", slices.Max(savedSteps(want)))
	weights := "/model.safetensors"
	if want.LoRA.On {
		weights = "/adapter_model.safetensors"
	}
	for _, name := range []string{"metrics.jsonl", last + weights, last + "/adam_mean.state", last + "/adam_variance.state"} {
		if !slices.Equal(golden.Must(os.ReadFile(filepath.Join(got.OutputDir, name))),
			golden.Must(os.ReadFile(filepath.Join(want.OutputDir, name)))) {
			t.Errorf("%s differs from the unbroken run's", name)
		}
	}
}

// stopper is a log that cancels the run when it is told of some text.
type stopper struct {
	text   string
	cancel context.CancelFunc
}

func (s stopper) Write(line []byte) (int, error) {
	if strings.Contains(string(line), s.text) {
		s.cancel()
	}
	return len(line), nil
}

// trainUntil runs the job and interrupts it once that step has been taken.
func trainUntil(t *testing.T, job *configs.Job, step int) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantError(t, SFT(ctx, job, WithLog(stopper{fmt.Sprintf("step %d/", step), cancel})), fmt.Sprint("stopped after step ", step),
		"heed resume")
}
