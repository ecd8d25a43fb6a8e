package train

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model"
)

// validate averages as TRL does: each batch has its means over tokens, and those
// are averaged by the batches' rows for the loss, and evenly for the accuracy.
func (m *sft) validate(ctx context.Context) (map[string]float64, error) {
	examples, err := m.corpus.Validation()
	if err != nil {
		return nil, err
	}
	var loss, accuracy, rows, batches float64
	for batch := range slices.Chunk(examples, m.job.Validation.BatchSize) {
		m.console.status(fmt.Sprintf("step %d: validating row %.0f of %d", m.state.Step, rows+1, len(examples)))
		t, err := m.evaluate(ctx, batch)
		if err != nil {
			return nil, err
		}
		loss += t.nll / float64(t.trained) * float64(len(batch))
		accuracy += t.correct / float64(t.trained)
		rows, batches = rows+float64(len(batch)), batches+1
	}
	return map[string]float64{"eval_loss": loss / rows, "eval_mean_token_accuracy": accuracy / batches}, nil
}

// evaluate tallies the NLL of a batch, which has no swaps.
func (m *sft) evaluate(ctx context.Context, batch []corpus.Example) (*sftTally, error) {
	t := newSFTTally(batch)
	for examples := range m.microBatches(batch) {
		tree, tokens := packExamples(examples)
		pass, err := m.policy.Forward(ctx, tree, model.Want{})
		if err != nil {
			return nil, err
		}
		t.correct += tokens.countCorrect(tree, pass.Likeliest)
		for i, logProb := range pass.LogProbs {
			if tokens.response[i] {
				t.nll -= float64(logProb)
			}
		}
	}
	return t, m.group.Add(&t.nll, &t.correct)
}
