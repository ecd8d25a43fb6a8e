package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/report/reporttest"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestCompareReadsWhatTrainingWrites(t *testing.T) {
	root := t.TempDir()
	for _, seed := range []string{"1", "2"} {
		call(t, 0, tinySFT(filepath.Join(root, "runs", "tiny-"+seed), "max_steps=2", "probe.run=none", "probe.episodes=2", "seed="+seed)...)
	}
	page, numbers := filepath.Join(root, "report.html"), filepath.Join(root, "numbers.csv")
	stdout, stderr := call(t, 0, "compare", filepath.Join(root, "runs"), "-o", page, "--output", numbers)
	if !strings.Contains(stdout, "tiny (2 seeds)") || !strings.Contains(stdout, "[no claim: only ") ||
		strings.Contains(stdout, "left out") || strings.Count(stderr, "Wrote ") != 2 {
		t.Errorf("want one arm of two seeds, and no claim from its few episodes:\n%s\n%s", stdout, stderr)
	}
	for path, parts := range map[string][]string{
		page:    {"History by steps back", "layer 0, step 2: ", `class="task" style`},
		numbers: {"tiny-2,tiny,2,0,attention/task,0."},
	} {
		for _, part := range parts {
			if !strings.Contains(string(golden.Must(os.ReadFile(path))), part) {
				t.Errorf("%s lacks %q", path, part)
			}
		}
	}
}

func TestCompareRefusesAWrongRequestBeforeAnyWork(t *testing.T) {
	t.Chdir(t.TempDir())
	reporttest.Run(t, "run", "seed: 1", reporttest.Checkpoint(0, 0.5))
	reporttest.File(t, "folder.html/file", "")
	reporttest.File(t, "spoiled/metrics.jsonl", "step,loss\n1,2\n")
	for args, want := range map[string]string{
		"":                          "no run was named",
		"run gone":                  "gone",
		"run spoiled":               "metrics.jsonl:1",
		"spoiled -o report.docx":    ".parquet",
		"spoiled -o gone/a.html":    "no folder gone",
		"spoiled -o folder.html":    "not a file",
		"run -o run/metrics.jsonl ": ".parquet",
	} {
		stdout, stderr := call(t, 2, append([]string{"compare", "-o", "first.csv"}, strings.Fields(args)...)...)
		if _, err := os.Stat("first.csv"); err == nil || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("heed compare %s said %q, want %q and no file", args, stderr, want)
		}
	}
}
