package stats

import (
	"slices"
	"testing"
)

// A stored run resumes with the batches and swaps that it began with, so these values must never change.
// They were worked out apart from Go, with Python's hashlib.
func TestSeededDrawsNeverChange(t *testing.T) {
	for _, c := range []struct {
		purpose     string
		seed        uint64
		round, item int
		want        uint64
	}{
		{"swap", 42, 0, 0, 4505249664104958862},
		{"swap", 42, 1, 7, 3569975630459501577},
		{"rollout", 0, -1, 3, 10388537696209102232}, // GRPO validates as round -1
	} {
		if got := Draw(c.purpose, c.seed, c.round, c.item); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
	if got, want := Order("order", 42, 3, 8), []int{3, 5, 0, 1, 6, 2, 7, 4}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
}
