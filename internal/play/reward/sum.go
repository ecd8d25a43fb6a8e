package reward

import "math"

// Sum weighs and adds one episode's rewards, as [Scorer.Score] gives them. It is NaN if no function applies.
func (s *Scorer) Sum(rewards []float64) float64 {
	sum, applies := 0.0, false
	for i, x := range rewards {
		if !math.IsNaN(x) {
			sum, applies = sum+s.Weights[i]*x, true
		}
	}
	if !applies {
		return math.NaN()
	}
	return sum
}
