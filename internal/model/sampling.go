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

func (s Sampling) nucleus() bool { return 0 < s.TopP && s.TopP < 1 }

// drawn is the outcome of a draw among some logits.
type drawn struct {
	index            int
	logProb, entropy float64 // at the temperature, before top-k and top-p; 0 when greedy
	top              float32 // the highest logit, or NaN if any is
}

// check must pass before the other fields mean anything.
func (d drawn) check() error {
	if d.top-d.top != 0 {
		return errors.New("the model's output is not finite: its weights are broken")
	}
	return nil
}

// draw picks one of the logits, by one random number.
func (s Sampling) draw(logits []float32, random *rand.Rand) drawn {
	d := drawn{top: slices.Max(logits)}
	if s.Temperature == 0 || d.check() != nil {
		d.index = slices.Index(logits, d.top)
		return d
	}

	weights := make([]float64, len(logits))
	var sum, weighted float64
	for i, logit := range logits {
		x := float64(logit-d.top) / s.Temperature
		weights[i] = math.Exp(x)
		sum, weighted = sum+weights[i], weighted+weights[i]*x
	}
	if s.TopK > 0 || s.nucleus() {
		order, kept := s.truncate(logits, d.top, weights, sum)
		d.index = order[reaching(kept, random.Float64()*total(kept))]
	} else {
		d.index = reaching(weights, random.Float64()*sum)
	}
	d.logProb, d.entropy = float64(logits[d.index]-d.top)/s.Temperature-math.Log(sum), math.Log(sum)-weighted/sum
	return d
}

func total(weights []float64) (sum float64) {
	for _, weight := range weights {
		sum += weight
	}
	return sum
}

// reaching is the place at which the weights so far reach a sum.
func reaching(weights []float64, sum float64) int {
	for i, weight := range weights {
		if sum -= weight; sum <= 0 && weight > 0 {
			return i
		}
	}
	return len(weights) - 1
}

// truncate lists what top-k and top-p keep, from the likeliest down, with its weights.
// Sorting a vocabulary would take longer than a small model's pass, so a histogram first finds how far below the top to look.
func (s Sampling) truncate(logits []float32, top float32, weights []float64, sum float64) (order []int, kept []float64) {
	const bins, perUnit = 1024, 16
	bin := func(i int) int { return int(min((top-logits[i])*perUnit, bins-1)) }
	var amounts [bins]float64 // tokens for top-k, and otherwise weight
	for i, weight := range weights {
		if s.TopK > 0 {
			weight = 1
		}
		amounts[bin(i)] += weight
	}
	last := reaching(amounts[:], cmp.Or(float64(max(s.TopK, 0)), s.TopP*sum*(1+1e-9))) // with room for rounding
	for i := range logits {
		if bin(i) <= last {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(logits[b], logits[a]), a-b) })

	for _, i := range order {
		kept = append(kept, weights[i])
	}
	if s.TopK > 0 {
		kept = kept[:min(s.TopK, len(kept))]
		sum = total(kept)
	}
	if s.nucleus() {
		kept = kept[:reaching(kept, s.TopP*sum)+1]
	}
	return order[:len(kept)], kept
}
