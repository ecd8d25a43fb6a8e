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
