package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/testkit/golden"
)

// contents reads every file under a folder.
func contents(dir string) map[string]string {
	files := map[string]string{}
	fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // a folder is listed, with no text
		files[name] = string(text)
		return err
	})
	return files
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestProbeAgreesWithTheRunAndLeavesAFolderOfItsOwn(t *testing.T) {
	t.Chdir(t.TempDir())
	const dir = "lr=3e-3"
	rows := strings.SplitAfter(string(golden.Must(os.ReadFile(golden.Path("testdata", "episodes.jsonl")))), "\n")
	writeText(t, "probe.jsonl", rows[0]+rows[1])
	writeText(t, "train.jsonl", strings.Join(rows[2:], ""))
	probes := "probe.run=[replaced,rename,knockout]"
	stdout, stderr := call(t, 0, tinySFT(dir, "max_steps=4", "save_steps=2", "dataset_name=train.jsonl",
		"probe.dataset=probe.jsonl", "eval.max_completion_length=4", probes)...)
	if strings.Count(stdout, "task if even") != 2 || strings.Count(stdout, "replaced/same_first ") != 3 ||
		!strings.Contains(stderr, "step 4/4  loss ") {
		t.Errorf("want tables of three checkpoints, and progress apart:\n%s\n%s", stdout, stderr)
	}

	before, logged := contents(dir), golden.Must(golden.Metrics(dir))
	stdout, _ = call(t, 0, "probe", dir, "--data", "probe.jsonl", "--json", probes)
	lines, copied := json.NewDecoder(strings.NewReader(stdout)), golden.Must(golden.Metrics("probe-1"))
	for _, step := range []int{2, 4} {
		var line map[string]any
		if err := lines.Decode(&line); err != nil || line["probe/knockout/nll_change_high"] == nil || line["probe/set"] == nil {
			t.Fatalf("%v in %s", err, stdout)
		}
		for key, value := range line {
			if value != logged[step][key] || value != copied[step][key] {
				t.Errorf("step %d: %s is %v, in the run %v, and in the folder %v", step, key, value, logged[step][key], copied[step][key])
			}
		}
	}
	if copied[3]["loss"] != logged[3]["loss"] || copied[0]["attention/task"] != nil {
		t.Errorf("the run's log was copied as %v", copied)
	}
	made := contents("probe-1")
	for _, name := range []string{"probe/step-4/replaced.jsonl", "probe/step-4/knockout.jsonl"} {
		if made[name] == "" || made[name] != before[name] {
			t.Errorf("%s is missing, or is not the run's", name)
		}
	}
	if !strings.Contains(made["attention/step-2.json"], `"prompts":[{"name":"row 0, step 0"`) || made["report.html"] == "" {
		t.Error("there are no shaded prompts, or no report")
	}
	call(t, 1, "resume", "probe-1")

	stdout, _ = call(t, 0, "probe", filepath.Join(dir, "checkpoint-2"), "--data", "probe.jsonl", "--heads", "-o", "all", "probe.run=all")
	for _, want := range []string{"at step 2", "head 3", "95% interval", "rule", "corrupted/hit", "corrupted/baseline is the control",
		"boost/control_nll_change", "The paraphrase probe has no cases"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %q in\n%s", want, stdout)
		}
	}
	if stdout, _ = call(t, 0, "compare", "all"); strings.Contains(stdout, "unfinished") {
		t.Errorf("a single checkpoint is called unfinished:\n%s", stdout)
	}
	call(t, 2, "probe", dir, "--data", "probe.jsonl", "-o", "all")
	call(t, 2, "probe", dir, "--data", "probe.jsonl", "probe.paraphrases=missing.jsonl")
	if _, err := os.Stat("probe-2"); err == nil {
		t.Error("a refused request left a folder")
	}
	t.Chdir(dir)
	call(t, 2, "probe", "checkpoint-2", "--data", "../probe.jsonl")
	if diff := cmp.Diff(before, contents(".")); diff != "" {
		t.Errorf("the run's folder was written to:\n%s", diff)
	}
}

func TestAnotherTrainersLogIsCopiedAndABrokenCheckpointCostsOnlyItsRow(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"run/checkpoint-1", "run/checkpoint-2"} {
		if err := os.CopyFS(dir, os.DirFS(golden.Model("llama"))); err != nil {
			t.Fatal(err)
		}
	}
	writeText(t, "run/checkpoint-1/model.safetensors", "torn")
	writeText(t, "run/checkpoint-2/trainer_state.json",
		`{"log_history": [{"step": 1, "loss": 2.5, "grad_norm": NaN}, {"step": 1, "eval_loss": -Infinity, "note": "NaN"}, {"step": 3, "loss": 1}]}`)
	_, stderr := call(t, 2, "probe", "run", "--data", "house:0-1", "probe.run=none")
	lines := golden.Must(golden.Metrics("probe-1"))
	want := map[string]any{"step": 1.0, "loss": 2.5, "grad_norm": nil, "eval_loss": nil, "note": "NaN"}
	if diff := cmp.Diff(want, lines[0]); diff != "" || len(lines) != 2 || lines[1]["probe/episodes"] != 2.0 ||
		!strings.Contains(stderr, "checkpoint-1") {
		t.Errorf("%s\n%v\n%s", diff, lines, stderr)
	}
	if config := contents("probe-1")["config.yaml"]; strings.Contains(config, "learning_rate") {
		t.Errorf("config.yaml claims to know how the model was trained:\n%s", config)
	}
}

func TestAnEarlierCheckpointGivesTheLogAndTheRunsLength(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"run/checkpoint-1", "run/checkpoint-2"} {
		if err := os.CopyFS(dir, os.DirFS(golden.Model("llama"))); err != nil {
			t.Fatal(err)
		}
	}
	writeText(t, "run/checkpoint-1/trainer_state.json", `{"max_steps": 100, "log_history": [{"step": 1, "loss": 2.5}]}`)
	_, stderr := call(t, 0, "probe", "run", "--data", "house:0-1", "probe.run=none")
	if loss := golden.Must(golden.Metrics("probe-1"))[0]["loss"]; loss != 2.5 || !strings.Contains(stderr, "so it ends at step 1") {
		t.Errorf("the loss is %v, after\n%s", loss, stderr)
	}
	if stdout, _ := call(t, 0, "compare", "probe-1"); !strings.Contains(stdout, "unfinished, at step 2") {
		t.Errorf("step 2 of 100 counts as finished:\n%s", stdout)
	}
	if config := string(golden.Must(os.ReadFile("probe-1/config.yaml"))); !strings.Contains(config, "max_length: 512\n") {
		t.Errorf("the model's context is not recorded, as a run's is:\n%s", config)
	}
	if _, stderr = call(t, 2, "probe", "probe-1", "--data", "house:0-1"); !strings.Contains(stderr, "holds the results of heed probe") {
		t.Errorf("probing the results says %q", stderr)
	}
}
