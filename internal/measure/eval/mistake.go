package eval

import (
	"context"
	"slices"

	"github.com/heed/heed/internal/stats"
)

// Mistakes says how many lost games the expert marks, and how well the marks can be guessed.
func Mistakes() Analysis {
	return func(_ context.Context, p played) (map[string]float64, error) {
		var marks []Mark
		for _, r := range p.records {
			if r.Lost == nil && !r.Won && r.FirstMistake != nil {
				marks = append(marks, Mark{Known: *r.FirstMistake, Steps: r.Steps()})
			}
		}
		return Guesses(marks), nil
	}
}

// A Mark is the known first mistake of an episode of so many steps.
type Mark struct{ Known, Steps int }

// Guesses gives the shares of the marks that two guesses hit without reading a step: a random step, and the best constant.
func Guesses(marks []Mark) map[string]float64 {
	m := map[string]float64{"mistake/marked": float64(len(marks))}
	if len(marks) > 0 {
		m["mistake/chance"], _ = stats.MeanStd(randomHits(marks))
		m["mistake/constant"], _ = stats.MeanStd(constantHits(marks))
	}
	return m
}

// randomHits gives, for each mark, the chance that a random step is the one.
func randomHits(marks []Mark) (hits []float64) {
	for _, m := range marks {
		hits = append(hits, 1/float64(m.Steps))
	}
	return hits
}

// constantHits gives 1 for each mark that the best constant guess hits, and 0 for the others. The guess is the same step
// of every episode, counted from its start or from its end. It is chosen on these very marks, which favours it.
func constantHits(marks []Mark) (hits []float64) {
	counts, best := map[int]int{}, 0
	places := func(m Mark) []int { return []int{m.Known, m.Known - m.Steps} }
	for _, m := range marks {
		for _, place := range places(m) {
			if counts[place]++; counts[place] > counts[best] {
				best = place
			}
		}
	}
	for _, m := range marks {
		hits = append(hits, one(slices.Contains(places(m), best)))
	}
	return hits
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
