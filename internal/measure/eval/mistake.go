package eval

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/internal/measure/locator"
	"github.com/heed/heed/internal/stats"
)

// A Locator gives the probability that each step of an episode is its first mistake, and lastly that none is.
type Locator interface {
	Chances(ctx context.Context, task string, steps []string) ([]float64, error)
}

// Locate adds the locator's mark to each record in which it finds a mistake, and holds those against the expert's.
func Locate(l Locator) Analysis {
	return func(ctx context.Context, p played) (map[string]float64, error) {
		m := map[string]float64{"mistake/located": 0, "mistake/false_alarms": 0, "mistake/false_alarms_n": 0}
		for i := range p.records {
			r := &p.records[i]
			if r.Lost != nil || r.Steps() == 0 {
				continue
			}
			p.progress(fmt.Sprintf("%d of %d games read for mistakes", i, len(p.records)))
			chances, err := l.Chances(ctx, r.Task, locator.Steps(r.Turns()))
			if err != nil {
				return nil, fmt.Errorf("the locator, reading %s: %w", r.Game, err)
			}
			if step := locator.Likeliest(chances); step < r.Steps() {
				r.Located = &step
				m["mistake/located"]++
			}
			if r.Stages != nil && r.FirstMistake == nil { // the expert finds every step right
				m["mistake/false_alarms_n"]++
				m["mistake/false_alarms"] += one(r.Located != nil)
			}
		}
		maps.Copy(m, Agreement(p.marks()))
		return m, nil
	}
}

// Mistakes says how many lost games the expert marks, and how well the marks can be guessed.
func Mistakes(_ context.Context, p played) (map[string]float64, error) {
	return Guesses(p.marks()), nil
}

// A Mark is the known first mistake of an episode of so many steps, and the step that a locator found: Steps if it found none.
type Mark struct{ Known, Found, Steps int }

// marks are those of the lost games that the expert marks.
func (p played) marks() (marks []Mark) {
	for _, r := range p.records {
		if r.Lost == nil && !r.Won && r.FirstMistake != nil {
			mark := Mark{Known: *r.FirstMistake, Found: r.Steps(), Steps: r.Steps()}
			if r.Located != nil {
				mark.Found = *r.Located
			}
			marks = append(marks, mark)
		}
	}
	return marks
}

// Agreement gives the share of the marks that the locator hits, and its lead over each of [Guesses], paired by episode.
func Agreement(marks []Mark) map[string]float64 {
	m := map[string]float64{}
	var hits [][]bool
	for _, mark := range marks {
		hits = append(hits, []bool{mark.Found == mark.Known})
	}
	stats.Share(hits).Put(m, "mistake/agree")
	for name, guessed := range map[string][]float64{"chance": randomHits(marks), "constant": constantHits(marks)} {
		var leads [][]float64
		for i, hit := range hits {
			leads = append(leads, []float64{one(hit[0]) - guessed[i]})
		}
		stats.Mean(leads).Put(m, "mistake/over_"+name)
	}
	return m
}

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
