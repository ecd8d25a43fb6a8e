package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestTracesAreCountedScoredAndChecked(t *testing.T) {
	const good = `{"input": "1 + 1 =", "steps": ["3"], "mistake_index": 0}` + "\n" +
		`{"input": "1 =", "steps": ["1"], "mistake_index": null}` + "\n"
	for text, want := range map[string]string{
		good: "2 traces, of which 1 have a mistake\n1 scored: the first doubt is at the labelled step in 100.0%",
		good + `{"input": "1 =", "steps": ["1"], "mistake_index": 1}`: ":3: mistake_index is 1, and there are 1 steps",
		`{"steps": ["1"]}`: ":1: input or steps is missing",
		"":                 "no trace has a mistake_index",
	} {
		path := filepath.Join(t.TempDir(), "traces.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := run(t.Context(), &out, golden.Model("llama"), path, 0); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q gives %q, want %q", text, &out, want)
		}
	}
}
