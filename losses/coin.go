package losses

import (
	"fmt"

	. "github.com/gomlx/gomlx/pkg/core/graph"
)

// CoIN is the contrastive loss of Contrastive Instruction Tuning (arXiv 2402.11138), one of the paper's baselines, shaped [pairs].
// states and reworded are [pairs, width]: a prompt's last hidden state under its task, and under a paraphrase of that.
//
//	s_ij   = cos(states_i, reworded_j) / temperature
//	loss_i = -(log softmax_j(s_ij)_i + log softmax_j(s_ji)_i) / 2
//
// The other pairs are the negatives, so all of an update's must be given at once.
func CoIN(states, reworded *Node, temperature float64) *Node {
	if checkSameShape("CoIN", "states and reworded", states, reworded); states.Rank() != 2 {
		panic(fmt.Errorf("losses.CoIN: states must be [pairs, width], not %v", states.Shape().Dimensions))
	}
	unit := func(x *Node) *Node {
		x = widen(x)
		return Div(x, Sqrt(MaxScalar(ReduceAndKeep(Square(x), ReduceSum, 1), 1e-24)))
	}
	a, b := unit(states), unit(reworded)
	similarity := DivScalar(Einsum("iw,jw->ij", a, b), temperature)
	both := Add(LogSoftmax(similarity, 0), LogSoftmax(similarity, 1))
	return MulScalar(MaskedReduceSum(both, Diagonal(both.Graph(), both.Shape().Dimensions[0]), 1), -0.5)
}

// CoINTemperature is the temperature that heed trains [CoIN] with, which is its paper's.
const CoINTemperature = 0.05

// CoINWeight lowers the weight of CoIN's mean loss to where the term is no greater than the NLL that it is added to.
// It takes plain numbers, since no gradient flows through it.
func CoINWeight(weight, loss, nll float64) float64 {
	if weight*loss > nll {
		return nll / loss
	}
	return weight
}
