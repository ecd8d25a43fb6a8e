package probe

import (
	"context"
	"errors"
	"slices"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/run"
)

// treeSequences is how many sequences share a tree. It bounds memory, and changes results only by rounding.
const treeSequences = 8

// attended is where a model looks while it predicts actions, teacher-forced, and how well it predicts them.
type attended struct {
	*attention.Summary
	nll float64 // a mean over trained tokens
}

// readAttention reads the episodes, each of which is one or more sequences, with the model.
func readAttention(ctx context.Context, m *model.Model, group *ranks.Group, episodes [][]*data.Sequence) (*attended, error) {
	sequences, tokens := slices.Concat(episodes...), 0.0
	for _, s := range sequences {
		for _, step := range s.Steps {
			tokens += float64(step.Trained.Len())
		}
	}
	if tokens == 0 {
		return nil, errors.New("there is no step to measure attention on")
	}

	a := &attended{Summary: attention.NewSummary(episodes)}
	trees := slices.Collect(slices.Chunk(sequences, treeSequences))
	read := func(tree []*data.Sequence) (*model.Pass, error) {
		return m.Forward(ctx, data.Pack(tree), model.Want{Attention: true})
	}
	return a, ranks.Each(group, trees, read, func(_ []*data.Sequence, pass *model.Pass) {
		for _, logProb := range pass.LogProbs {
			a.nll -= float64(logProb) / tokens
		}
		a.Add(pass.Attention...)
	})
}

// Metrics gives the summary's figures and the NLL, keyed as in metrics.jsonl.
func (a *attended) Metrics() map[string]float64 {
	metrics := a.Summary.Metrics()
	metrics["probe/nll"] = a.nll
	return metrics
}

func (out *Measurement) attention(ctx context.Context, m *model.Model, set *Set, o Asking) (err error) {
	step := out.Line.Step
	for prefix, examples := range map[string][]corpus.Example{"": set.Examples, "holdout/": set.HeldOut} {
		if len(examples) == 0 {
			continue
		}
		episodes := make([][]*data.Sequence, len(examples))
		for i, e := range examples {
			episodes[i] = e.True
		}
		measured, err := readAttention(ctx, m, o.Ranks, episodes)
		if err != nil {
			return err
		}
		out.Line.SetAll(prefix, measured.Metrics())
		out.Line.Set(prefix+"probe/episodes", float64(len(examples)))
		out.Broken = out.Broken || !out.Line.Has(prefix+"probe/nll")
		for key, layers := range measured.Heads() {
			if out.Line.Has(prefix + key) {
				out.Heads[prefix+key] = layers
			}
		}
	}
	if len(out.Heads) == 0 {
		return nil
	}
	var prompts []run.Prompt
	if !out.Broken && len(set.Examples) > 0 {
		if prompts, err = shadeFirst(ctx, m, set); err != nil {
			return err
		}
	}
	out.Files[run.AttentionFile(step)], err = run.EncodeAttention(step, out.Heads, prompts)
	return err
}
