package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/model"
)

// treeTokens bounds the sequences that are read together, unless one is longer by itself.
const treeTokens = 2048

// Confidence gives, for each step of each episode, the log-probability of the least likely token of its response,
// after the prompt that the agent has at that step. Unlike a sum or a mean, that does not scale with the response's length.
func (a *Agent) Confidence(ctx context.Context, episodes []*env.Episode) ([][]float32, error) {
	var sequences []*data.Sequence
	for _, e := range episodes {
		t := &thread{}
		if err := a.catchUp(t, e); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		played, err := t.Dialogue.Sequences(0, len(e.Steps), "")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		sequences = append(sequences, played...)
	}
	var least []float32 // by step, through all the episodes
	for len(sequences) > 0 {
		n, tokens := 1, len(sequences[0].IDs)
		for ; n < len(sequences) && tokens+len(sequences[n].IDs) <= treeTokens; n++ {
			tokens += len(sequences[n].IDs)
		}
		pass, err := a.model.Forward(ctx, data.Pack(sequences[:n]), model.Want{})
		if err != nil {
			return nil, err
		}
		logProbs := pass.LogProbs
		for _, s := range sequences[:n] {
			for _, step := range s.Steps {
				length := step.Trained.Len()
				least, logProbs = append(least, slices.Min(logProbs[:length])), logProbs[length:]
			}
		}
		sequences = sequences[n:]
	}
	confidence := make([][]float32, len(episodes))
	for i, e := range episodes {
		confidence[i], least = least[:len(e.Steps)], least[len(e.Steps):]
	}
	return confidence, nil
}
