package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// MeanStd passes over NaNs, and gives NaN where too few values are left. Equal values give exactly
// themselves and 0, since the rounding of a sum would otherwise pass for an advantage.
func MeanStd(values []float64) (mean, std float64) {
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
