// Package stats says how sure a measured mean is.
package stats

import (
	"math/rand/v2"
	"slices"
)

const resamples = 2000

// Estimate is a mean with its 95% interval.
type Estimate struct {
	Value, Low, High float64
	N, Episodes      int // the values, and the episodes that had any
}

// Mean gives the mean of all the values, and a percentile bootstrap interval. Whole episodes are drawn, because
// the steps of one are not independent. The same values always give the same interval.
func Mean(episodes [][]float64) Estimate {
	var e Estimate
	var sums, counts []float64
	for _, values := range episodes {
		if len(values) == 0 {
			continue
		}
		sum := 0.0
		for _, value := range values {
			sum += value
		}
		sums, counts = append(sums, sum), append(counts, float64(len(values)))
		e.Value, e.N, e.Episodes = e.Value+sum, e.N+len(values), e.Episodes+1
	}
	if e.N == 0 {
		return e
	}
	e.Value /= float64(e.N)

	random, means := rand.New(rand.NewPCG(0, 0)), make([]float64, resamples)
	for i := range means {
		var sum, count float64
		for range sums {
			drawn := random.IntN(len(sums))
			sum, count = sum+sums[drawn], count+counts[drawn]
		}
		means[i] = sum / count
	}
	slices.Sort(means)
	e.Low, e.High = means[resamples/40], means[resamples-1-resamples/40]
	return e
}

// Put adds the estimate to metrics as key, key_low, key_high and key_n. With no values it adds only key_n,
// and one episode gives no interval.
func (e Estimate) Put(metrics map[string]float64, key string) {
	metrics[key+"_n"] = float64(e.N)
	if e.N > 0 {
		metrics[key] = e.Value
	}
	if e.Episodes > 1 {
		metrics[key+"_low"], metrics[key+"_high"] = e.Low, e.High
	}
}
