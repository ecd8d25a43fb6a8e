package train

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model"
)

// validate averages as TRL does: each batch has its means over tokens, and those
// are averaged by the batches' rows for the loss, and evenly for the accuracy.
func (m *supervised) validate(ctx context.Context) (map[string]float64, error) {
	s := m.session
	examples, err := m.corpus.Validation()
	if err != nil {
		return nil, err
	}
	var loss, accuracy, rows, batches float64
	for batch := range slices.Chunk(examples, s.job.Validation.BatchSize) {
		s.console.status(fmt.Sprintf("step %d: validating row %.0f of %d", s.state.Step, rows+1, len(examples)))
		t, err := m.objective().evaluate(ctx, batch)
		if err != nil {
			return nil, err
		}
		loss += t.nll / float64(t.trained) * float64(len(batch))
		accuracy += t.correct / float64(t.trained)
		rows, batches = rows+float64(len(batch)), batches+1
	}
	return map[string]float64{"eval_loss": loss / rows, "eval_mean_token_accuracy": accuracy / batches}, nil
}

// evaluate tallies the NLL of a batch under its true tasks.
func (o *objective) evaluate(ctx context.Context, batch []corpus.Example) (*tally, error) {
	t := newTally(batch)
	for batch = o.share(batch); len(batch) > 0; {
		n := o.fit(batch)
		tree := data.Pack(corpus.Sequences(batch[:n]))
		pass, err := o.policy.Forward(ctx, tree, model.Want{})
		if err != nil {
			return nil, err
		}
		for i, target := range tree.Targets {
			t.nll -= float64(pass.LogProbs[i])
			if pass.Likeliest[i] == target.Token {
				t.correct++
			}
		}
		batch = batch[n:]
	}
	return t, o.group.Add(&t.nll, &t.correct)
}
