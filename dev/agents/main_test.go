package main

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheShippedLogsAreWhatTheStudyUses(t *testing.T) {
	for _, agent := range []string{"hotel", "switchboard"} {
		dir := t.TempDir()
		golden.Must(writeLogs(agent, dir))
		shipped := golden.Must(filepath.Glob(golden.Path("examples", agent, "*.jsonl")))
		if len(shipped) != 3 {
			t.Errorf("examples/%s has the logs %v, want three", agent, shipped)
		}
		for _, path := range shipped {
			if !bytes.Equal(golden.Must(os.ReadFile(filepath.Join(dir, filepath.Base(path)))), golden.Must(os.ReadFile(path))) {
				t.Errorf("%s is not what `go run ./dev/agents write %s FOLDER` writes", path, agent)
			}
		}
	}
}

func TestTheSwitchboardTestsOnWhatTrainingLacks(t *testing.T) {
	all, trained := switchboardLogs(1), map[string]bool{}
	for _, row := range all["train"] {
		trained[row.Task], trained[row.Answer] = true, true
	}
	for file, knownAnswer := range map[string]bool{"test": true, "held-out": false} {
		if len(all[file]) == 0 {
			t.Errorf("%s is empty", file)
		}
		for _, row := range all[file] {
			if trained[row.Task] || trained[row.Answer] != knownAnswer {
				t.Errorf("%s has %q, for %s", file, row.Task, row.Answer)
			}
		}
	}
}

func TestNoFunctionOfBFCLIsOnBothSides(t *testing.T) {
	var questions []question
	for i := range 200 {
		// Each shares a function with the next but one.
		questions = append(questions, question{Function: []object{{"name": fmt.Sprint("f", i)}, {"name": fmt.Sprint("f", i+2)}}})
	}
	sides := map[string]string{}
	for _, q := range questions {
		for _, f := range q.Function {
			name := f["name"].(string)
			if side := q.side(); side != "" {
				if other, seen := sides[name]; seen && other != side {
					t.Fatalf("%s is in %s and in %s", name, other, side)
				}
				sides[name] = side
			}
		}
	}
	if got := slices.Compact(slices.Sorted(maps.Values(sides))); !slices.Equal(got, []string{"test", "train"}) {
		t.Errorf("the sides are %v", got)
	}
}

func TestRanksShareTies(t *testing.T) {
	// NumPy's correlation of the ranks 1, 2.5, 2.5, 4, 5 and 1, 4, 2.5, 2.5, 5.
	if got := spearman([]float64{1, 2, 2, 4, 5}, []float64{1, 3, 2, 2, 9}); math.Abs(got-0.763158) > 1e-6 {
		t.Errorf("got %v", got)
	}
}
