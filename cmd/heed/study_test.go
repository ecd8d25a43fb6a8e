package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

// tinyStudy writes a study with the given arms, and returns its command line and its folder.
func tinyStudy(t *testing.T, arms string) (args []string, dir string) {
	t.Setenv("HEED_TEST_AS_MAIN", "1") // each run is a copy of this program
	dir = t.TempDir()
	config := fmt.Sprintf("model_name_or_path: %q\ndataset_name: %q\ndevice: cpu\nmax_steps: 2\nper_device_train_batch_size: "+
		"1\nprobe: null\nseeds: [1]\narms: %s\n",
		golden.Model("llama"), golden.Path("testdata", "episodes.jsonl"), arms)
	if err := os.WriteFile(filepath.Join(dir, "study.yaml"), []byte(config), 0o666); err != nil {
		t.Fatal(err)
	}
	return []string{"study", filepath.Join(dir, "study.yaml"), "output_dir=" + filepath.Join(dir, "out")}, filepath.Join(dir, "out")
}

// stopper cancels a context once it has been told something.
type stopper struct {
	strings.Builder
	at   string
	stop func()
}

func (s *stopper) Write(text []byte) (int, error) {
	if s.Builder.Write(text); strings.Contains(s.String(), s.at) {
		s.stop()
	}
	return len(text), nil
}

func TestAStudyGoesOnAfterAStopAndAFailure(t *testing.T) {
	args, dir := tinyStudy(t, "{broken: {xla_plugin: nowhere.so, learning_rate: 1e-3}, plain: {}}")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	log := &stopper{at: "Training steps", stop: cancel}
	if code := execute(ctx, args, nil, log, log); code != 1 || !strings.Contains(log.String(), "stopped with 0 of its 2 runs finished") {
		t.Fatalf("a stopped study exits with %d:\n%s", code, log)
	}

	out, said := call(t, 1, args...)
	for _, want := range []string{"Resuming from", "1 run failed", "broken-seed1: ", "nowhere.so", "plain stands in", "Training loss",
		"processor seconds"} {
		if !strings.Contains(out+said, want) {
			t.Errorf("no %q in:\n%s%s", want, said, out)
		}
	}
	text, _ := os.ReadFile(filepath.Join(dir, "figures.csv"))
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) != 2 || strings.Join(rows[1][:3], " ") != "plain 1 2" || rows[1][3] == "" || rows[1][4] == "" {
		t.Errorf("figures.csv has %q: %v", rows, err)
	}

	args = append(args, "--only", "plain")
	if _, said := call(t, 0, append(args, "logging_steps=1")...); strings.Contains(said, "Run 1") {
		t.Errorf("a finished run was not skipped:\n%s", said)
	}
	if _, said := call(t, 2, append(args, "max_steps=3")...); !strings.Contains(said, "max_steps: was 2, now 3") {
		t.Errorf("a changed run is refused with:\n%s", said)
	}
}

func TestAStudysFolderIsComparedWithItsOwnBaseline(t *testing.T) {
	args, dir := tinyStudy(t, "{plain: {}, eager: {learning_rate: 1e-3}}")
	call(t, 0, args...)
	plain, eager := filepath.Join(dir, "plain-seed1"), filepath.Join(dir, "eager-seed1")
	want, _ := call(t, 0, "compare", plain, eager)
	if reversed, _ := call(t, 0, "compare", eager, plain); reversed == want {
		t.Fatalf("the order of the runs makes no difference to:\n%s", want)
	}
	if got, _ := call(t, 0, "compare", dir); got != want {
		t.Errorf("the study's folder gives\n%s\nand its runs, with the baseline first, give\n%s", got, want)
	}
}

func TestAWrongStudyIsRefusedBeforeAnyRun(t *testing.T) {
	args, dir := tinyStudy(t, "{plain: {}, last: {holdout: {column: task_type, values: [fry]}}}")
	refuses := func(want string, args ...string) {
		t.Helper()
		if _, said := call(t, 2, args...); !strings.Contains(said, want) {
			t.Errorf("no %q in:\n%s", want, said)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was made", dir)
		}
	}
	refuses("the arm last: ", args...)
	refuses(`there is no arm "lost"`, append(args, "--only=lost")...)
	for arm, want := range map[string]string{
		"{weight_mask: nowhere}":                                                 "the arm last: weight_mask",
		"{use_peft: true, lora_target_modules: [absent]}":                        "the arm last: lora_target_modules",
		"{task_perturbation: {reference: " + filepath.Join(dir, "absent") + "}}": "the arm last: task_perturbation.reference",
		"{method: grpo, dataset_name: null, env.games: 'house:0-9', per_device_train_batch_size: 8, max_completion_length: 8, " +
			"reward_funcs: 'go:absent'}": "the arm last: reward_funcs",
	} {
		other, _ := tinyStudy(t, "{plain: {}, last: "+arm+"}")
		refuses(want, other[0], other[1], "output_dir="+dir)
	}
	t.Setenv("PMI_SIZE", "2")
	refuses("without the launcher", args...)
	refuses("heed eval runs as one process", "eval", "model", "quickstart")
}
