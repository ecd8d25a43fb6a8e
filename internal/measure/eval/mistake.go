package eval

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/stats"
)

// A ConfidenceScorer says how sure it is of each step of each episode.
type ConfidenceScorer interface {
	Confidence(context.Context, []*env.Episode) ([][]float32, error)
}

// Mistakes marks in each record the first step that the model doubts, and holds that against the expert's mark in the lost games.
func Mistakes(model ConfidenceScorer) Analysis {
	return func(ctx context.Context, p played) (map[string]float64, error) {
		const together = 16 // between reports of progress
		var episodes []*env.Episode
		var marks []**int
		for i, r := range p.records {
			if r.Lost == nil && r.Steps() > 0 {
				episodes, marks = append(episodes, r.Episode), append(marks, &p.records[i].FirstDoubt)
			}
		}
		for done := 0; done < len(episodes); done += together {
			p.progress(fmt.Sprintf("%d of %d games read for mistakes", done, len(episodes)))
			confidence, err := model.Confidence(ctx, episodes[done:min(done+together, len(episodes))])
			if err != nil {
				return nil, err
			}
			for i, steps := range confidence {
				*marks[done+i] = new(FirstDoubt(steps))
			}
		}
		var a Agreement
		for _, r := range p.records {
			if !r.Won && r.FirstMistake != nil && r.FirstDoubt != nil {
				a.Add(*r.FirstDoubt, *r.FirstMistake, r.Steps())
			}
		}
		return a.Metrics(), nil
	}
}

// FirstDoubt is the model-based locator: the first step whose confidence is no higher than the episode's mean.
// The lowest of all tends to come after the mistake, in states that training never showed.
func FirstDoubt(confidence []float32) int {
	sum := 0.0
	for _, c := range confidence {
		sum += float64(c)
	}
	low := func(c float32) bool { return float64(c)*float64(len(confidence)) <= sum }
	return max(slices.IndexFunc(confidence, low), 0) // none is, beside a NaN
}

// Agreement scores a locator against known first mistakes.
type Agreement struct{ n, hits, chance float64 }

// Add counts an episode of so many steps.
func (a *Agreement) Add(found, known, steps int) {
	if a.n, a.chance = a.n+1, a.chance+1/float64(steps); found == known {
		a.hits++
	}
}

// Metrics gives the share of hits with its interval, and the share that a random step would hit.
func (a *Agreement) Metrics() map[string]float64 {
	m := map[string]float64{"mistake/agree_n": a.n}
	if a.n > 0 {
		m["mistake/agree"], m["mistake/chance"] = a.hits/a.n, a.chance/a.n
		m["mistake/agree_low"], m["mistake/agree_high"] = stats.Wilson(a.hits, a.n)
	}
	return m
}
