package corpus_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestSpilledRowsAreTrainedAndProbedAsHeldOnesAre(t *testing.T) {
	var text []byte
	for _, record := range golden.Must(golden.Must(play.Load(t.Context(), "house:0-39", 0)).Expert(t.Context(), 20)) {
		text = append(append(text, golden.Must(json.Marshal(record))...), '\n')
	}
	path := filepath.Join(t.TempDir(), "houses.jsonl")
	check(t, os.WriteFile(path, text, 0o644))
	houses := append(heldOutHouses(regularised, "task_perturbation.counterfactual=true", "probe.episodes=3"), "dataset_name="+path)

	for name, settings := range map[string][]string{
		"augmented": append(slices.Clone(houses), "augmentation.relabel=0.5", "augmentation.rename=0.5", "augmentation.paraphrase=0.5"),
		"stepwise":  append(slices.Clone(houses), "prompt.format=stepwise", "augmentation.rename=1", "max_steps=1"),
		"windows":   {"dataset_name=" + path, regularised, "max_length=160", "observation_weight=1"},
		"reasoning": {"dataset_name=" + golden.Path("testdata", "reasoning.jsonl"), "task.column=", "assistant_only_loss=false"},
	} {
		t.Run(name, func(t *testing.T) {
			all := func(held int) string {
				corpus.HoldText(t, held)
				c := load(t, nil, settings...)
				p := c.Probe()
				examples := slices.Concat(epoch(t, c, 0), p.Examples, p.HeldOut)
				for i := range examples { // where the text lies is the difference
					examples[i].Episode, examples[i].Relabelled = nil, nil
				}
				return string(golden.Must(json.Marshal([]any{examples, c.Counts(), c.Notices(), c.Fingerprint(), p.Fingerprint()})))
			}
			if want := all(1 << 30); all(0) != want || all(5000) != want {
				t.Error("the examples differ")
			}
		})
	}
}

func TestSpilledRowsTakeLittleMemoryAndLeaveNoFile(t *testing.T) {
	rows := make([]object, 500)
	for i := range rows {
		rows[i] = row(strings.Repeat("a desk, ", 30)+fmt.Sprintf("\nYour task is to: take egg %d.", i), "game", strings.Repeat("x", 20_000))
	}
	job, tok, temporary := newJob(t, rows), tiny(t), t.TempDir()
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	corpus.HoldText(t, 0)
	t.Setenv("TMPDIR", temporary)
	before := heap()
	c := golden.Must(open(t.Context(), job, tok, contextLength))
	if each := (heap() - before) / c.Counts().Rows; each > 2000 {
		t.Errorf("a row of 20 kB holds %d bytes", each)
	}
	runtime.KeepAlive([]any{c, rows})
	if left := golden.Must(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("%v is in the temporary folder", left)
	}

	t.Setenv("TMPDIR", filepath.Join(temporary, "missing"))
	if _, err := open(t.Context(), job, tok, contextLength); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("with no temporary folder: %v", err)
	}
}
