// Package probe measures a model on a fixed set of episodes, so that checkpoints can be compared.
package probe

import (
	"context"
	"errors"
	"slices"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// treeSequences is how many sequences share a tree. It bounds memory, and changes results only by rounding.
const treeSequences = 8

// Attention is where a model looks while it predicts actions, teacher-forced, and how well it predicts them.
type Attention struct {
	*attention.Summary
	nll float64 // a mean over trained tokens
}

// Measure reads the episodes, each of which is one or more sequences, with the model.
func Measure(ctx context.Context, m *model.Model, episodes [][]*data.Sequence) (*Attention, error) {
	sequences, tokens := slices.Concat(episodes...), 0.0
	for _, s := range sequences {
		for _, step := range s.Steps {
			tokens += float64(step.Trained.Len())
		}
	}
	if tokens == 0 {
		return nil, errors.New("there is no step to measure attention on")
	}

	a := &Attention{Summary: attention.NewSummary(episodes)}
	groups := slices.Collect(slices.Chunk(sequences, treeSequences))
	read := func(group []*data.Sequence) (*model.Pass, error) {
		return m.Forward(ctx, data.Pack(group), model.Want{Attention: true})
	}
	return a, ranks.Each(ranks.From(ctx), groups, read, func(_ []*data.Sequence, pass *model.Pass) {
		for _, logProb := range pass.LogProbs {
			a.nll -= float64(logProb) / tokens
		}
		a.Add(pass.Attention...)
	})
}

// Metrics gives the summary's figures and the NLL, keyed as in metrics.jsonl.
func (a *Attention) Metrics() map[string]float64 {
	metrics := a.Summary.Metrics()
	metrics["probe/nll"] = a.nll
	return metrics
}
