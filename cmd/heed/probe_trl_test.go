//go:build integration

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestProbeReadsAFolderThatTRLWrote(t *testing.T) {
	trl, out := filepath.Join(t.TempDir(), "trl"), filepath.Join(t.TempDir(), "probed")
	train := exec.CommandContext(t.Context(), os.Getenv("HEED_PYTHON"), "dev/oracle/trl_run.py", trl)
	var stderr strings.Builder
	train.Dir, train.Stderr = golden.Path(), &stderr
	text, err := train.Output()
	if err != nil {
		t.Fatalf("running $HEED_PYTHON: %v\n%s", err, &stderr)
	}
	var want []map[string]float64
	printed := strings.Split(strings.TrimSpace(string(text)), "\n") // TRL prints its log first
	if err := json.Unmarshal([]byte(printed[len(printed)-1]), &want); err != nil || len(want) != 2 {
		t.Fatalf("%v in %s", err, text)
	}

	before := contents(trl)
	call(t, 0, "probe", trl, "--data", golden.Path("testdata", "episodes.jsonl"), "-o", out, "probe.episodes=3",
		"probe.run=[replaced,knockout]")
	if diff := cmp.Diff(before, contents(trl)); diff != "" {
		t.Errorf("TRL's folder was written to:\n%s", diff)
	}
	lines := golden.Must(golden.Metrics(out))
	for _, checkpoint := range want {
		line := lines[int(checkpoint["step"])-1]
		for key, value := range checkpoint {
			golden.Near(t, key, line[key].(float64), value, 1e-5)
		}
		if line["probe/replaced/same"] == nil || line["probe/knockout/nll_change"] == nil {
			t.Errorf("no probes in %v", line)
		}
	}
	call(t, 0, "compare", out, "-o", filepath.Join(t.TempDir(), "report.html"))
}
