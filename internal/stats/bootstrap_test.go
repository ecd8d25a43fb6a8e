package stats

import (
	"maps"
	"math"
	"slices"
	"testing"
)

func TestIntervalIsOverEpisodes(t *testing.T) {
	// 400 episodes, a quarter of them all ones. Repeating a step ten times tells nothing more.
	want := 1.96 * math.Sqrt(0.25*0.75/400)
	for _, steps := range []int{1, 10} {
		episodes := make([][]float64, 400)
		for i := range episodes {
			episodes[i] = slices.Repeat([]float64{float64(i % 4 / 3)}, steps)
		}
		e := Mean(episodes)
		if e.Value != 0.25 || e.N != 400*steps || math.Abs(e.Value-e.Low-want) > 0.005 || math.Abs(e.High-e.Value-want) > 0.005 {
			t.Errorf("%d steps an episode: got %+v, want 0.25 ± %.3f", steps, e, want)
		}
	}
}

func TestTooLittleGivesNoFigure(t *testing.T) {
	got := map[string]float64{}
	Mean([][]float64{nil}).Put(got, "none")
	Mean([][]float64{nil, {1, 0}}).Put(got, "one")
	if want := (map[string]float64{"none_n": 0, "one": 0.5, "one_n": 2}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
