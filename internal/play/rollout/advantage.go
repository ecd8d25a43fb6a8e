package rollout

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Advantages returns (reward - its group's mean) / (standard deviation + 1e-4) for groups that lie one after the other.
// scale says whose sample deviation that is: the "group"'s, the "batch"'s, or "none". A NaN reward is no part of any
// mean, and has no advantage. even counts the rewards whose deviation, the group's if there is none, is 0.
func Advantages(rewards []float64, size int, scale string) (advantages []float64, even int) {
	_, overall := meanStd(rewards)
	for group := range slices.Chunk(rewards, size) {
		mean, std := meanStd(group)
		if scale == "batch" {
			std = overall
		}
		if std == 0 {
			even += len(group)
		}
		for _, reward := range group {
			a := reward - mean
			if scale != "none" {
				a /= std + 1e-4
			}
			if math.IsNaN(a) {
				a = 0
			}
			advantages = append(advantages, a)
		}
	}
	return advantages, even
}

// meanStd passes over NaNs, and gives NaN where too few values are left. Equal values give exactly
// themselves and 0, since the rounding of a sum would otherwise pass for an advantage.
func meanStd(values []float64) (mean, std float64) {
	values = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	switch {
	case len(values) == 0:
		return math.NaN(), math.NaN()
	case len(values) == 1:
		return values[0], math.NaN()
	case slices.Min(values) == slices.Max(values):
		return values[0], 0
	}
	return stat.MeanStdDev(values, nil)
}
