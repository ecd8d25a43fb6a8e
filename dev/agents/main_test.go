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

func TestTheShippedHotelIsTheDefaultOne(t *testing.T) {
	dir := t.TempDir()
	if err := hotelLogs(1, 1).write(dir); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"train.jsonl", "valid.jsonl", "conflict.jsonl"} {
		if !bytes.Equal(golden.Must(os.ReadFile(filepath.Join(dir, name))), golden.Must(os.ReadFile(golden.Path("examples", "hotel", name)))) {
			t.Errorf("examples/hotel/%s is not what `go run ./dev/agents write hotel FOLDER` writes", name)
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
