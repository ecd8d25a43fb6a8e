package train

import (
	"context"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/losses"
)

// addCoIN adds CoIN's term to the metrics of an update, which have its NLL, and the term's gradient to the update's.
// Every pair is a negative of every other, so the loss spans the trees: all their states are read first, and then
// each tree but the last is read again for its backward pass.
func (m *sft) addCoIN(ctx context.Context, batch []corpus.Example, metrics map[string]float64) error {
	var pairs [][]*data.Sequence
	for _, e := range batch {
		if e.Pair != nil {
			pairs = append(pairs, e.Pair)
		}
	}
	if len(pairs) < 2 {
		return nil
	}
	trees := m.packPairs(ranks.Block(m.group, pairs))
	var last *model.Pass
	var mine [][]float32
	for _, tree := range trees {
		if last != nil {
			last.Close()
		}
		pass, err := m.policy.Forward(ctx, tree, model.Want{Backward: true})
		if err != nil {
			return err
		}
		defer pass.Close()
		states, err := pass.Hidden()
		if err != nil {
			return err
		}
		last, mine = pass, append(mine, states...)
	}
	states, err := ranks.Concat(m.group, mine)
	if err != nil {
		return err
	}
	cotangents, err := m.contrast(states, metrics)
	if err != nil {
		return err
	}

	own := slices.Concat(ranks.Block(m.group, slices.Collect(slices.Chunk(cotangents, 2)))...)
	slices.Reverse(trees)
	return accumulate(m.gradient, trees, func(tree *data.Tree, grads model.Tensors) (err error) {
		if tree != trees[0] {
			if last, err = m.policy.Forward(ctx, tree, model.Want{Backward: true}); err != nil {
				return err
			}
		}
		from := len(own) - len(tree.Targets)
		defer func() { own = own[:from] }()
		return last.BackwardHidden(own[from:], grads)
	})
}

// packPairs fills trees with all of the pairs, as a batch's examples fill them.
func (m *sft) packPairs(pairs [][]*data.Sequence) (trees []*data.Tree) {
	examples := make([]corpus.Example, len(pairs))
	for i, pair := range pairs {
		examples[i].True = pair
	}
	for some := range job.MicroBatches(ranks.Alone(), examples, m.job.BatchSize, m.policy.Capacity()) {
		trees = append(trees, data.Pack(corpus.Sequences(some)))
	}
	return trees
}

// contrast takes the two states of each pair in turn, and returns the weighted term's derivative by each.
func (m *sft) contrast(states [][]float32, metrics map[string]float64) ([][]float32, error) {
	width, loss := len(states[0]), 0.0
	var pairs, mean *Node
	cotangents, err := lossGraph{
		settings: "coin",
		inputs:   []input{matrix(&pairs, slices.Concat(states...), len(states)/2)},
		build: func() *Node {
			own, reworded := Slice(pairs, AxisRange(), AxisRange(0, width)), Slice(pairs, AxisRange(), AxisRangeToEnd(width))
			mean = ReduceAllMean(losses.CoIN(own, reworded, losses.CoINTemperature))
			return mean
		},
		sums: []sum{{&mean, &loss}},
	}.differentiate(m.device)
	if err != nil {
		return nil, err
	}

	weight := losses.CoINWeight(m.job.CoINWeight, loss, metrics["nll"])
	metrics["coin/loss"], metrics["coin/weight"] = loss, weight
	metrics["loss"] += weight * loss
	for i := range cotangents {
		cotangents[i] *= float32(weight)
	}
	return slices.Collect(slices.Chunk(cotangents, width)), nil
}
