package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// table prints each mean over seeds with the seeds' own values, and how well the probe orders the runs.
func table(w io.Writer) error {
	all, err := readFigures()
	if err != nil {
		return err
	}
	values := map[string][]float64{}
	probed, truth := map[trial]float64{}, map[trial]float64{}
	for _, f := range all {
		value, err := strconv.ParseFloat(f.value, 64)
		if err != nil {
			continue // a verdict
		}
		row := strings.Join([]string{f.agent, f.test, f.metric, f.arm}, " | ")
		values[row] = append(values[row], 100*value)
		if f.metric == "probe/replaced/follows" {
			probed[f.trial] = value
		} else if f.metric == "eval/data/episode" && f.test == agents[f.agent].conflict {
			truth[f.trial] = value
		}
	}
	fmt.Fprintln(w, "| agent | test | metric | arm | mean, % | by seed |\n|---|---|---|---|---|---|")
	for _, row := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(w, "| %s | %.1f | %.1f |\n", row, stat.Mean(values[row], nil), values[row])
	}

	var x, y []float64
	for t, follows := range probed {
		if right, scored := truth[t]; scored {
			x, y = append(x, follows), append(y, right)
		}
	}
	_, err = fmt.Fprintf(w, "\nRank correlation of the probe with the accuracy in conflicts, over %d runs: %.2f\n", len(x), spearman(x, y))
	return err
}

func spearman(x, y []float64) float64 { return stat.Correlation(ranks(x), ranks(y), nil) }

// ranks gives tied values the mean of their places.
func ranks(values []float64) []float64 {
	places := make([]float64, len(values))
	for i, v := range values {
		for _, other := range values {
			if other < v {
				places[i]++
			} else if other == v {
				places[i] += 0.5
			}
		}
	}
	return places
}
