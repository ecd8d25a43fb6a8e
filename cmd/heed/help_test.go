package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestHelpListsEveryRecipeAndEachCanBeWrittenOut(t *testing.T) {
	help, _ := call(t, 0, "--help")
	sftHelp, _ := call(t, 0, "sft", "--help")
	for _, path := range golden.Must(filepath.Glob(golden.Path("configs", "*.yaml"))) {
		name, written := strings.TrimSuffix(filepath.Base(path), ".yaml"), filepath.Join(t.TempDir(), "job.yaml")
		if !strings.Contains(help, "\n  "+name+" ") || !strings.Contains(sftHelp, "\n  "+name+" ") {
			t.Errorf("the help does not list %s", name)
		}
		call(t, 0, "recipe", name, "-o", written)
		call(t, 2, "recipe", "studies/quickstart", "-o", written)
		if !bytes.Equal(golden.Must(os.ReadFile(written)), golden.Must(os.ReadFile(path))) {
			t.Errorf("%s was not written as it is shipped, or was overwritten", name)
		}
	}
	if _, stderr := call(t, 2, "recipe", "agnet"); !strings.Contains(stderr, "did you mean agent?") {
		t.Error(stderr)
	}
}

func TestKeysSaysWhatAKeyMeans(t *testing.T) {
	for key, want := range map[string]string{
		"max-grad-norm": "max_grad_norm (default: 1)\n    Clip the gradient",
		"eval":          "eval.temperature (default: 0)\n    0 is greedy.",
		"dataset_name":  "dataset_name (required)\n    The data: a file",
		"push_to_hub":   "ignored: nothing is uploaded",
		"load_in_4bit":  "Refused",
	} {
		if stdout, _ := call(t, 0, "keys", key); !strings.Contains(stdout, want) {
			t.Errorf("%s: got %q, want %q", key, stdout, want)
		}
	}
	if all, _ := call(t, 0, "keys"); !strings.Contains(all, "\nlora_r ") || strings.Contains(all, "](") {
		t.Errorf("the list of all keys lacks one, or has Markdown's links:\n%s", all)
	}
	if _, stderr := call(t, 2, "keys", "lerning_rate"); !strings.Contains(stderr, "did you mean learning_rate?") {
		t.Error(stderr)
	}
}

func TestCtrlCIsReportedInPlainWords(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	silent, typist := io.Pipe()
	defer typist.Close()
	for _, args := range [][]string{{"play", "house:1"}, {"chat", golden.Model("llama")}, tinySFT(filepath.Join(t.TempDir(), "run"))} {
		var stderr strings.Builder
		code := execute(ctx, args, silent, io.Discard, &stderr)
		if said := stderr.String(); code != 1 || strings.Contains(said, "context canceled") || !strings.Contains(said, "interrupted") {
			t.Errorf("heed %s exits with %d, and says %q", args[0], code, said)
		}
	}
}
