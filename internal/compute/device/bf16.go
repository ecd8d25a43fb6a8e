package device

import (
	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/graph"
)

// QuickBF16 makes a product of bf16 operands XLA's plain one with a float32 result, which sums in float32 and uses the
// CPU's bf16 instructions. Asking GoMLX for a float32 accumulator, as it does by default, adds a pass over an operand.
func QuickBF16(dot *graph.DotBuilder) *graph.DotBuilder {
	return dot.WithAccumulatorDType(dtypes.BFloat16).WithOutputDType(dtypes.Float32)
}
