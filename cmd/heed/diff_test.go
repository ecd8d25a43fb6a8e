package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/model/diff"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestDiffOfAnAdapterMatchesItsExport(t *testing.T) {
	t.Chdir(golden.Path()) // from where the adapter names its base
	merged, saved := filepath.Join(t.TempDir(), "merged"), filepath.Join(t.TempDir(), "mask.safetensors")
	call(t, 0, "export", golden.Adapter("llama"), "-o", merged)
	args := []string{"diff", golden.Model("llama"), golden.Adapter("llama"), merged, "--mask", saved}
	out, notices := call(t, 0, append(args, "--json")...)
	var r diff.Report
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err)
	}
	adapter, export := r.Updates[0].Total, r.Updates[1].Total
	golden.Near(t, "the adapter's norm", adapter.Norm, export.Norm, 1e-5)
	if adapter.Norm == 0 || adapter.Rank >= adapter.FullRank || r.Overlap.Both != r.Overlap.Changed[0] ||
		!strings.Contains(notices, "is an adapter") {
		t.Errorf("%+v\n%+v\n%s", adapter, r.Overlap, notices)
	}
	if out, _ := call(t, 0, args...); !strings.Contains(out, "model.layers.1") || !strings.Contains(out, "Overlap") {
		t.Errorf("the table is\n%s", out)
	}
}

func TestDiffRefuses(t *testing.T) {
	llama := golden.Model("llama")
	for want, args := range map[string][]string{
		"two models or three": {llama},
		"no float tensor":     {llama, golden.Path("testdata", "diff", "a")},
		"is not a mask":       {llama, llama, "--mask", filepath.Join(llama, "model.safetensors")},
		"can't write in":      {llama, llama, "--mask", filepath.Join(t.TempDir(), "absent", "mask")},
		"a run's seed":        {"scratch:house", llama},
	} {
		if _, got := call(t, 2, append([]string{"diff"}, args...)...); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
