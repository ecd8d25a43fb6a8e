package model

import (
	"cmp"
	"math"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// This file is attention on a GPU, for trees (layer_device.go) and caches (cache_device.go) alike. It loops over blocks of keys
// with a running softmax, as in FlashAttention (arXiv 2205.14135), so memory stays linear in length. The number of blocks is data.
//
// A tile is divided into lanes of equally many rows, and each lane has keys of its own. A tree's tile is one lane.

// queries are a tile's.
type queries struct {
	q                  *Node // [lanes*kvHeads, group*rows, headDim]: the heads that share a key head are more rows of one matrix
	numbers, positions *Node // of their nodes, [lanes, rows]
	window             *Node // how far back they see, in positions
}

// keyBlock is some keys for each lane.
type keyBlock struct {
	k, v    *Node // [lanes*kvHeads, keys, headDim]
	numbers *Node // of their nodes, [lanes, keys]
	nodes   *Node // [lanes, keys, columns]
}

// The columns of a table of nodes. Only a cache's has slots.
const (
	positionColumn = iota
	endColumn
	biasColumn
	slotColumn
)

// appendNode adds a node's row, up to its slot, to a table.
func appendNode(table []int32, tree *data.Tree, node int) []int32 {
	return append(table, tree.Positions[node], tree.End[node], int32(math.Float32bits(tree.Bias[node])))
}

// column picks one place along the last axis.
func column(x *Node, i int) *Node {
	last := x.Rank() - 1
	return Reshape(SliceAxis(x, last, AxisElem(i)), x.Shape().Dimensions[:last]...)
}

// counting is a matrix whose rows count from 0.
func counting(g *Graph, rows, columns int) *Node {
	return Iota(g, shapes.Make(dtypes.Int32, rows, columns), 1)
}

// lookBack is how many positions a token sees in layer l, which without a window is more than there are.
func (c Config) lookBack(l int) int32 {
	return int32(cmp.Or(min(c.windowOf(l), math.MaxInt32), math.MaxInt32))
}

// operandType is what a product rounds its operands to, so keys and values lose nothing by being stored in it.
func (a arithmetic) operandType() dtypes.DType {
	if a.bf16 {
		return dtypes.BFloat16
	}
	return dtypes.Float32
}

// byHead lays out the queries, keys or values of some lanes, which come token by token, for attention.
func (c Config) byHead(x *Node, lanes, heads int) *Node {
	return Reshape(Transpose(Reshape(x, lanes, -1, heads, c.headDim), 1, 2), lanes*c.kvHeads, -1, c.headDim)
}

// byToken undoes byHead, and gives [tokens, heads, headDim].
func (c Config) byToken(x *Node, heads int) *Node {
	lanes := x.Shape().Dim(0) / c.kvHeads
	return Reshape(Transpose(Reshape(x, lanes, heads, -1, c.headDim), 1, 2), -1, heads, c.headDim)
}

// logits are [lanes*kvHeads, group*rows, keys], with the keys' bias, and -Inf where a key is hidden.
func (a arithmetic) logits(q queries, keys keyBlock) *Node {
	lanes, rows := q.numbers.Shape().Dim(0), q.numbers.Shape().Dim(1)
	query := func(x *Node) *Node { return Reshape(x, lanes, 1, rows, 1) }
	key := func(x *Node) *Node { return Reshape(x, lanes, 1, 1, -1) }
	visible := LogicalAnd(LessOrEqual(key(keys.numbers), query(q.numbers)), LessThan(query(q.numbers), key(column(keys.nodes, endColumn))))
	visible = LogicalAnd(visible, LessThan(Sub(query(q.positions), key(column(keys.nodes, positionColumn))), q.window))

	product := a.product(q.q, 2, keys.k, 2)
	logits := Add(Reshape(product, lanes, a.config.heads, rows, -1), key(Bitcast(column(keys.nodes, biasColumn), dtypes.Float32)))
	logits = Where(BroadcastToShape(visible, logits.Shape()), logits, Infinity(logits.Graph(), logits.DType(), -1))
	return ReshapeWithShape(logits, product.Shape())
}

// attendTo gives what the queries attend to in so many blocks of keys, shaped as they are, and the log of the softmax's denominator.
func (a arithmetic) attendTo(q queries, blocks *Node, block func(i *Node) keyBlock) (attended, logSum *Node) {
	// The start is finite, so a query whose keys are all knocked out keeps it.
	zeros := ZerosLike(q.q)
	start := []*Node{zeros, AddScalar(SliceAxis(zeros, 2, AxisElem(0)), -math.MaxFloat32)}
	out := device.Loop(blocks, start, func(i *Node, state []*Node) []*Node {
		attended, logSum, keys := state[0], state[1], block(i)
		logits := a.logits(q, keys)
		top := Max(logSum, ReduceAndKeep(logits, ReduceMax, 2))
		earlier, these := Exp(Sub(logSum, top)), Exp(Sub(logits, top))
		sum := Add(earlier, ReduceAndKeep(these, ReduceSum, 2))
		return []*Node{Div(Add(Mul(attended, earlier), a.product(these, 2, keys.v, 1)), sum), Add(top, Log(sum))}
	})
	return out[0], out[1]
}

// attendBackward gives what one block adds to the cotangent of the queries, and to those of its keys and values.
// meanDProbs is each query's sum of attended * dAttended.
func (a arithmetic) attendBackward(q queries, keys keyBlock, logSum, dAttended, meanDProbs *Node) (dq, dk, dv *Node) {
	probs := Exp(Sub(a.logits(q, keys), logSum))
	dLogits := Mul(probs, Sub(a.product(dAttended, 2, keys.v, 2), meanDProbs))
	return a.product(dLogits, 2, keys.k, 1), a.product(dLogits, 1, q.q, 1), a.product(probs, 1, dAttended, 1)
}
