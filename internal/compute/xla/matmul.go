package xla

import (
	"reflect"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/internal/compute/device"
)

// replaceMatmulGradient puts [matmulVJP] in the place of GoMLX's gradient, which broadcasts,
// multiplies and reduces, and so takes many times the time and memory.
func replaceMatmulGradient() {
	graph.VJPRegistration[graph.NodeTypeDotGeneral] = matmulVJP
}

// matmulVJP is the gradient of DotGeneral, written as two DotGenerals.
func matmulVJP(dot *graph.Node, upstream []*graph.Node, _ shapes.Shape) []*graph.Node {
	left, right := operandOf(dot, 0, "lhs"), operandOf(dot, 1, "rhs")
	// The axes of a product are the batch axes, the left's free axes, then the right's.
	batch := len(left.batch)
	return []*graph.Node{
		left.gradient(upstream[0], right, axes(batch+len(left.free), len(right.free))),
		right.gradient(upstream[0], left, axes(batch, len(left.free))),
	}
}

// An operand is one side of a DotGeneral, with its axes sorted by role.
type operand struct {
	node                     *graph.Node
	batch, contracting, free []int
}

// operandOf reads the axes by reflection, since GoMLX keeps them private. The test against the
// stock gradient notices if a new version renames them.
func operandOf(dot *graph.Node, input int, side string) operand {
	params := reflect.ValueOf(dot).Elem().FieldByName("inputs").Elem().Elem()
	read := func(name string) []int {
		field := params.FieldByName(side + name)
		values := make([]int, field.Len())
		for i := range values {
			values[i] = int(field.Index(i).Int())
		}
		return values
	}
	o := operand{node: dot.Inputs()[input], batch: read("BatchAxes"), contracting: read("ContractingAxes")}
	o.free = slices.DeleteFunc(axes(0, o.node.Rank()), func(axis int) bool {
		return slices.Contains(o.batch, axis) || slices.Contains(o.contracting, axis)
	})
	return o
}

// gradient contracts upstream with the other operand over that operand's free axes, which in
// upstream are otherFree.
func (o operand) gradient(upstream *graph.Node, other operand, otherFree []int) *graph.Node {
	dot := graph.Dot(graph.ConvertDType(upstream, other.node.DType()), other.node)
	if other.node.DType() == dtypes.BFloat16 {
		dot = device.QuickBF16(dot)
	}
	g := dot.General(otherFree, axes(0, len(o.batch)), slices.Clone(other.free), slices.Clone(other.batch))

	// g has o's batch axes, its free axes, then its contracting axes in the other operand's order.
	order := slices.Concat(o.batch, o.free)
	for _, axis := range slices.Sorted(slices.Values(other.contracting)) {
		order = append(order, o.contracting[slices.Index(other.contracting, axis)])
	}
	if !slices.IsSorted(order) {
		inverse := make([]int, len(order))
		for i, axis := range order {
			inverse[axis] = i
		}
		g = graph.TransposeAllAxes(g, inverse...)
	}
	return graph.ConvertDType(g, o.node.DType())
}

// axes returns n consecutive axes.
func axes(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}
