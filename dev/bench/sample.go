package main

import (
	"fmt"
	"slices"
)

// A sample is one or more measurements of the same thing.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// summary gives the median and the range.
func (s sample) summary(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f-%.*f)", decimals, s.median(), decimals, slices.Min(s), decimals, slices.Max(s))
}

// over gives n divided by each measurement, as a rate from times.
func (s sample) over(n float64) (rates sample) {
	for _, v := range s {
		rates = append(rates, n/v)
	}
	return rates
}

// peersBest is the lowest median among the peers' times, which alternate with heed's.
func peersBest(times []sample) float64 {
	best := times[0].median()
	for i := 2; i < len(times); i += 2 {
		best = min(best, times[i].median())
	}
	return best
}

func (s sample) sum() (total float64) {
	for _, v := range s {
		total += v
	}
	return total
}
