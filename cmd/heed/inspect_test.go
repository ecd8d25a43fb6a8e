package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// runInspect inspects two episodes and a row with no turns, with a model folder that has no weights.
func runInspect(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	dir := t.TempDir()
	files := map[string][]byte{
		"job.yaml": []byte("output_dir: out\nprobe: {episodes: 0}\n"),
		"rows.jsonl": []byte(`{"messages":[{"role":"user","content":"\u001b[2JYour task is to: heat."},{"role":"assistant","content":"go"}]}
{"messages":[]}
{"messages":[{"role":"user","content":"Your task is to: cool."},{"role":"assistant","content":"go"}]}`),
	}
	for _, name := range []string{"config.json", "tokenizer.json", "tokenizer_config.json"} {
		var err error
		if files[name], err = os.ReadFile("../../testdata/models/llama/" + name); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var out, notices strings.Builder
	args = append([]string{"inspect", dir + "/job.yaml", "model_name_or_path=" + dir, "dataset_name=" + dir + "/rows.jsonl"}, args...)
	code = execute(t.Context(), args, nil, &out, &notices)
	return code, out.String(), notices.String()
}

func TestInspectPrintsALineOfJSONForEachSequence(t *testing.T) {
	code, out, notices := runInspect(t, "--json", "task_perturbation.weight=0.3")
	lines := slices.Collect(strings.Lines(out))
	if code != 0 || len(lines) != 2 || !strings.Contains(notices, "skipped 1 row") {
		t.Fatalf("exit %d:\n%s%s", code, out, notices)
	}
	var line struct {
		Row          int
		Task, Swap   string
		IDs, Trained []int
		Regions      []string
	}
	if err := json.Unmarshal([]byte(lines[1]), &line); err != nil {
		t.Fatal(err)
	}
	n := len(line.IDs)
	if line.Row != 2 || line.Task != "cool." || line.Swap != "heat." || len(line.Regions) != n || !slices.Contains(line.Regions, "task") ||
		!slices.Equal(line.Trained[n-3:], []int{1, 1, 0}) {
		t.Errorf("got %s", lines[1])
	}
	if _, out, _ := runInspect(t, "--json"); !strings.Contains(out, `"swap":null`) {
		t.Errorf("a plain job gives %s", out)
	}
}

func TestInspectIsReadableWithoutColourAndKeepsEscapesFromTheTerminal(t *testing.T) {
	code, out, notices := runInspect(t, "task_perturbation.weight=0.3")
	if code != 0 || strings.Contains(out, "\x1b") {
		t.Fatalf("exit %d:\n%q\n%s", code, out, notices)
	}
	for _, want := range []string{`swap: cool\.`, `\[task\| ?heat\.\]`, `\[trained\|go<\|im_end\|>\]`, `\\x1b\[2J`, `rows +3\n`,
		`skipped, dropped or joined +1\n`, `after prefix merging +\d+`} {
		if !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("no match for %s in:\n%s", want, out)
		}
	}
}

func TestInspectRefusesAWrongJobWithExitCode2(t *testing.T) {
	for override, want := range map[string]string{
		"max_length=16": "no row is left",
		"weight_mask=../../testdata/models/llama/model.safetensors": "not a weight mask",
	} {
		if code, out, notices := runInspect(t, override); code != 2 || out != "" || !strings.Contains(notices, want) {
			t.Errorf("exit %d:\n%s%s", code, out, notices)
		}
	}
}

func TestInspectShowsWhichStepsKeepTheHinge(t *testing.T) {
	args := []string{"dataset_name=house:0-9", "task_perturbation.weight=0.3", "task_perturbation.counterfactual=true",
		"prompt.format=stepwise"}
	_, lines, _ := runInspect(t, append(args, "--json")...)
	kept := strings.Count(lines, `"hinge":[true]`)
	if kept == 0 || !strings.Contains(lines, `"hinge":[false]`) {
		t.Fatalf("%d steps keep the hinge in\n%s", kept, lines)
	}
	code, out, notices := runInspect(t, args...)
	if code != 0 || !regexp.MustCompile(`(?s)hinge: where .* with the hinge +`+strconv.Itoa(kept)+" ").MatchString(out) {
		t.Errorf("exit %d:\n%s%s", code, out, notices)
	}
}

func TestInspectChecksTheRewardOfAGRPOJob(t *testing.T) {
	job := []string{"inspect", "quickstart-grpo", "model_name_or_path=scratch:house", "env.games=house:0-9"}
	if out, _ := call(t, 0, job...); !regexp.MustCompile(`played out +env +9 +100 `).MatchString(out) {
		t.Errorf("got\n%s", out)
	}
	if out, notices := call(t, 0, append(job, "env.max_steps=1")...); strings.Contains(out, "Reward check") ||
		!strings.Contains(notices, "not checked") {
		t.Errorf("got\n%s%s", out, notices)
	}
}
