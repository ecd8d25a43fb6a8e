package main

import (
	"strings"
	"testing"

	"github.com/heed/heed/internal/measure/eval"
)

func TestTheLeadsArePairedByRow(t *testing.T) {
	var out strings.Builder
	show(&out, "all", []eval.Mark{{Known: 0, Found: 0, Steps: 4}, {Known: 1, Found: 1, Steps: 4}})
	want := "all: hits 100.0 (34.2 to 100.0); less a random step 75.0 (75.0 to 75.0); less the best constant 50.0 (0.0 to 100.0)\n"
	if out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
