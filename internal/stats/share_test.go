package stats

import (
	"math"
	"slices"
	"testing"
)

func TestShareCountsAnEpisodesOutcomesAsOneWhereTheyAgree(t *testing.T) {
	episodes := func(right, wrong, steps int) [][]bool {
		return slices.Concat(slices.Repeat([][]bool{slices.Repeat([]bool{true}, steps)}, right),
			slices.Repeat([][]bool{make([]bool, steps)}, wrong))
	}
	// The intervals are the textbook's, for 8 of 10, 10 of 10 and 10 of 20.
	for name, c := range map[string]struct {
		episodes  [][]bool
		low, high float64
	}{
		"one outcome each":    {episodes(8, 2, 1), 0.4902, 0.9433},
		"outcomes that agree": {append(episodes(8, 2, 5), nil), 0.4902, 0.9433},
		"all right":           {episodes(10, 0, 5), 0.7225, 1},
		"episodes all alike":  {slices.Repeat([][]bool{{true, false}}, 10), 0.2993, 0.7007},
	} {
		if e := Share(c.episodes); math.Abs(e.Low-c.low) > 1e-4 || math.Abs(e.High-c.high) > 1e-4 || e.Episodes != 10 {
			t.Errorf("%s: got %+v, want %v to %v", name, e, c.low, c.high)
		}
	}
}

// The bounds are those of scipy.stats.binomtest(won, n).proportion_ci(method="wilson").
func TestIntervalsAreWilsons(t *testing.T) {
	for _, c := range [][4]float64{{0, 10, 0.0000000000, 0.2775327999}, {1, 3, 0.0614919447, 0.7923403992},
		{120, 134, 0.8322603532, 0.9367390531}, {24, 24, 0.8620237953, 1.0000000000}} {
		if low, high := Wilson(c[0], c[1]); math.Abs(low-c[2]) > 1e-9 || math.Abs(high-c[3]) > 1e-9 {
			t.Errorf("%v of %v: got %v to %v, want %v", c[0], c[1], low, high, c[2:])
		}
	}
}
