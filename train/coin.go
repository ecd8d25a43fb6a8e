package train

import (
	"context"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/losses"
)

const coinTemperature = 0.05

// addCoIN adds CoIN's term to the metrics of an update, which have its NLL, and the term's gradient to grads.
// Every pair is a negative of every other, so all the states are read first, and a tree that is not the last is read again to go back.
func (o *objective) addCoIN(ctx context.Context, batch []corpus.Example, metrics map[string]float64, grads model.Tensors) error {
	var pairs [][]*data.Sequence
	for _, e := range batch {
		if e.Pair != nil {
			pairs = append(pairs, e.Pair)
		}
	}
	if len(pairs) < 2 {
		return nil
	}
	trees := o.packPairs(ranks.Block(o.group, pairs))
	var last *model.Pass
	var mine [][]float32
	for _, tree := range trees {
		if last != nil {
			last.Close()
		}
		pass, err := o.policy.Forward(ctx, tree, model.Want{Backward: true})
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
	states, err := ranks.Concat(o.group, mine)
	if err != nil {
		return err
	}
	cotangents, err := o.contrast(states, metrics)
	if err != nil {
		return err
	}

	own := slices.Concat(ranks.Block(o.group, slices.Collect(slices.Chunk(cotangents, 2)))...)
	for i, tree := range slices.Backward(trees) {
		if i < len(trees)-1 {
			if last, err = o.policy.Forward(ctx, tree, model.Want{Backward: true}); err != nil {
				return err
			}
		}
		from := len(own) - len(tree.Targets)
		if err := last.BackwardHidden(own[from:], grads); err != nil {
			return err
		}
		own = own[:from]
	}
	return nil
}

// packPairs fills trees as [objective.fit] does.
func (o *objective) packPairs(pairs [][]*data.Sequence) (trees []*data.Tree) {
	examples := make([]corpus.Example, len(pairs))
	for i, pair := range pairs {
		examples[i].True = pair
	}
	for len(examples) > 0 {
		n := o.fit(examples)
		trees, examples = append(trees, data.Pack(corpus.Sequences(examples[:n]))), examples[n:]
	}
	return trees
}

// contrast takes the two states of each pair in turn, and returns the weighted term's derivative by each.
// The weight is lowered to where the term equals the NLL, and no gradient flows through that.
func (o *objective) contrast(states [][]float32, metrics map[string]float64) (_ [][]float32, err error) {
	defer device.Recover(&err)
	width := len(states[0])
	in := device.Upload(o.device, slices.Concat(states...), len(states)/2, 2*width)
	out := o.device.Run("coin", func(in []*Node) []*Node {
		width := in[0].Shape().Dimensions[1] / 2
		loss := ReduceAllMean(losses.CoIN(Slice(in[0], AxisRange(), AxisRange(0, width)), Slice(in[0], AxisRange(), AxisRangeToEnd(width)), coinTemperature))
		return []*Node{loss, Gradient(loss, in[0])[0]}
	}, in)
	defer device.Free(append(out, in)...)

	loss, weight := float64(device.Download[float32](o.device, out[0])[0]), o.job.CoINWeight
	if weight*loss > metrics["nll"] {
		weight = metrics["nll"] / loss
	}
	metrics["coin/loss"], metrics["coin/weight"] = loss, weight
	metrics["loss"] += weight * loss
	cotangents := device.Download[float32](o.device, out[1])
	for i := range cotangents {
		cotangents[i] *= float32(weight)
	}
	return slices.Collect(slices.Chunk(cotangents, width)), nil
}
