package model

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// Sampling says how a token, or one of the ranked choices, is drawn. As in transformers the temperature applies first, then top-k, then
// top-p. The sampling settings of a model's generation_config.json have no say.
type Sampling struct {
	Temperature float64 // 0 is greedy
	TopK        int     // 0 keeps all
	TopP        float64 // 0 or 1 keeps all
	MaxTokens   int     // of free text
	Stop        []int32 // the tokens that end free text

	SharePrefixes bool // read once what the prompts have in common, and not once for each cache
}

// describe gives the log-probability of logit i at the temperature, before top-k and top-p, and the entropy of that distribution.
func (s Sampling) describe(logits []float32, i int) (logProb, entropy float64) {
	if s.Temperature == 0 {
		return 0, 0
	}
	top := slices.Max(logits)
	var sum, weighted float64
	for _, logit := range logits {
		x := float64(logit-top) / s.Temperature
		weight := math.Exp(x)
		sum, weighted = sum+weight, weighted+weight*x
	}
	return float64(logits[i]-top)/s.Temperature - math.Log(sum), math.Log(sum) - weighted/sum
}

// draw returns the index of one of the logits.
func (s Sampling) draw(logits []float32, random *rand.Rand) (int, error) {
	top := slices.Max(logits) // NaN if any is
	if top-top != 0 {
		return 0, errors.New("the model's output is not finite: its weights are broken")
	}
	if s.Temperature == 0 {
		return slices.Index(logits, top), nil
	}

	order, weights := make([]int, len(logits)), make([]float64, len(logits))
	for i, logit := range logits {
		order[i], weights[i] = i, math.Exp(float64(logit-top)/s.Temperature)
	}
	total := func() (sum float64) {
		for _, i := range order {
			sum += weights[i]
		}
		return sum
	}
	// reaching is how many, in order, it takes for their weights to reach a sum.
	reaching := func(sum float64) int {
		for n, i := range order {
			if sum -= weights[i]; sum <= 0 && weights[i] > 0 {
				return n + 1
			}
		}
		return len(order)
	}

	nucleus := 0 < s.TopP && s.TopP < 1
	if s.TopK > 0 || nucleus {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	}
	if s.TopK > 0 {
		order = order[:min(s.TopK, len(order))]
	}
	if nucleus {
		order = order[:reaching(s.TopP*total())]
	}
	return order[reaching(random.Float64()*total())-1], nil
}
