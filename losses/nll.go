package losses

import (
	"fmt"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"
)

// NLL sums the negative log-probabilities where the boolean mask, of the same shape, is set.
func NLL(logProbs, mask *Node) *Node {
	checkSameShape("NLL", "logProbs and mask", logProbs, mask)
	return Neg(MaskedReduceAllSum(widen(logProbs), mask))
}

// StepNLL sums the negative log-probabilities of each step, and returns them shaped [steps].
// step has the shape of logProbs, and holds each token's step, counted from 0 through the whole batch, or -1 for a token in none.
func StepNLL(logProbs, step *Node, steps int) *Node {
	checkSameShape("StepNLL", "logProbs and step", logProbs, step)
	logProbs = widen(logProbs)
	// Tokens in no step go to a slot in front, which is then cut off.
	slots := Zeros(logProbs.Graph(), shapes.Make(logProbs.DType(), steps+1))
	slots = ScatterSum(slots, Reshape(OnePlus(step), -1, 1), Reshape(Neg(logProbs), -1), false, false)
	return Slice(slots, AxisRangeToEnd(1))
}

// widen leaves half precision, in which a sum of many tokens is too coarse for a ratio, and float16 has no 1e-12.
func widen(x *Node) *Node {
	if x.DType() == dtypes.BFloat16 || x.DType() == dtypes.Float16 {
		return ConvertDType(x, dtypes.Float32)
	}
	return x
}

// checkSameShape refuses what GoMLX would silently broadcast or flatten.
func checkSameShape(function, names string, a, b *Node) {
	if !a.Shape().EqualDimensions(b.Shape()) {
		panic(fmt.Errorf("losses.%s: %s must have the same shape, not %v and %v", function, names, a.Shape().Dimensions,
			b.Shape().Dimensions))
	}
}
