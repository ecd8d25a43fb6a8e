package train

import (
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
)

// sftTokens says, for each token that a tree scores, which terms of the objective it is in.
type sftTokens struct {
	response, observation []bool
	tie                   []bool  // it has a response's weight in the loss, but is left out of the responses' figures
	trueStep, swappedStep []int32 // the step whose ratio it is in, on that side, or -1
	steps                 int     // that have a swap
}

// packExamples merges the examples' sequences, under both tasks, into one prefix tree.
func packExamples(examples []corpus.Example) (*data.Tree, sftTokens) {
	var tokens sftTokens
	var sequences []*data.Sequence
	for _, e := range examples {
		sequences = slices.Concat(sequences, e.True, e.Swapped)
		number := map[int]int32{} // from a step's index in its episode to its number in the tree
		for _, s := range e.Swapped {
			for _, step := range s.Steps {
				number[step.Index] = int32(tokens.steps)
				tokens.steps++
			}
		}
		tokens.add(e.True, number, false)
		tokens.add(e.Swapped, number, true)
	}
	return data.Pack(sequences), tokens
}

func (t *sftTokens) add(sequences []*data.Sequence, number map[int]int32, swapped bool) {
	for _, s := range sequences {
		for _, step := range s.Steps {
			for at := step.Trained.Start; at < step.Trained.End; at++ {
				trueStep, swappedStep := int32(-1), int32(-1)
				if n, ok := number[step.Index]; ok && step.Ratio.Start <= at && at < step.Ratio.End {
					if swapped {
						swappedStep = n
					} else {
						trueStep = n
					}
				}
				t.trueStep, t.swappedStep = append(t.trueStep, trueStep), append(t.swappedStep, swappedStep)
				t.response = append(t.response, !swapped && step.Index != data.Observed)
				t.tie = append(t.tie, step.Tie)
				t.observation = append(t.observation, !swapped && step.Index == data.Observed)
			}
		}
	}
}

// countCorrect counts the responses' tokens that the model would have chosen itself.
func (t *sftTokens) countCorrect(tree *data.Tree, likeliest []int32) (n float64) {
	for i, target := range tree.Targets {
		if t.response[i] && !t.tie[i] && likeliest[i] == target.Token {
			n++
		}
	}
	return n
}

// tieNLL is the part of the responses' summed NLL that falls on ties.
func (t *sftTokens) tieNLL(logProbs []float32) (sum float64) {
	for i, tie := range t.tie {
		if tie {
			sum -= float64(logProbs[i])
		}
	}
	return sum
}
