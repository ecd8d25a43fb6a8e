package losses

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestEqualRewardsGiveAdvantagesOfExactlyZero(t *testing.T) {
	for _, scale := range []string{"group", "batch", "none"} {
		for _, reward := range []float64{0.35, 0.1, -1e9 / 3} {
			advantages, even := Advantages(slices.Repeat([]float64{reward}, 14), 7, scale)
			if even != 14 || slices.Min(advantages) != 0 || slices.Max(advantages) != 0 {
				t.Errorf("%s, %g: advantages %v, %d even", scale, reward, advantages, even)
			}
		}
	}
}

func TestEpisodesWithNoScoreAreNotScoredZero(t *testing.T) {
	nan := math.NaN()
	rewards := []float64{nan, nan, 5, nan, nan, 3, 5, nan, nan, nan, nan, nan}
	for scale, want := range map[string]float64{"group": 1 / (math.Sqrt2 + 1e-4), "batch": 1 / (math.Sqrt(4.0/3) + 1e-4), "none": 1} {
		advantages, _ := Advantages(rewards, 4, scale)
		for i, sign := range []float64{0, 0, 0, 0, 0, -1, 1, 0, 0, 0, 0, 0} {
			golden.Near(t, scale, advantages[i], sign*want, 1e-12)
		}
	}
}
