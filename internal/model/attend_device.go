package model

import (
	"math"
	"strconv"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// On a GPU, attention runs on one pair of tiles at a time, with a running softmax as in FlashAttention (arXiv 2205.14135):
// memory stays linear in length, and a pair in which nothing is visible costs nothing.

// pair is some queries and the keys that they may attend to.
type pair struct {
	q, k    device.Array
	queries device.Array // their nodes
	keys    keyMask
	window  int
}

// pair takes the queries of tile i and the keys of tile j, in layer l.
func (p *Pass) pair(l int, layer []activations, i, j int) pair {
	return pair{layer[i].q, layer[j].k, p.tiles[i].nodes, p.tiles[j].keyMask, p.model.config.windowOf(l)}
}

// runPair applies a kernel to a pair's logits [kvHeads, query rows, keys], its keys and more inputs.
// A bias is one input more, so that it is compiled apart and keys without one don't pay for it.
func (m *Model) runPair(name string, kernel func(logits, k *Node, more []*Node) []*Node, p pair, more ...device.Array) []device.Array {
	inputs := append([]device.Array{p.q, p.k, p.queries, p.keys.nodes, p.keys.ends}, more...)
	if p.keys.bias != nil {
		inputs = append(inputs, p.keys.bias)
	}
	return m.run(windowed(name, p.window), func(in []*Node) []*Node {
		logits := m.maskedLogits(in[0], in[1], in[2], in[3], in[4], p.window)
		if p.keys.bias != nil {
			logits = Add(logits, InsertAxes(in[len(in)-1], 0, 0))
		}
		return kernel(logits, in[1], in[5:])
	}, inputs...)
}

// windowed names a kernel apart for each window, which is a constant in it.
func windowed(name string, window int) string { return name + " within " + strconv.Itoa(window) }

// maskedLogits takes the queries' and the keys' nodes as [Model.uploadNodes] gives them.
func (a arithmetic) maskedLogits(q, k, queries, keys, end *Node, window int) *Node {
	const number, position = 0, 1
	key := func(row int) *Node { return Reshape(SliceAxis(keys, 0, AxisElem(row)), 1, 1, -1) }
	query := func(row int) *Node {
		return Reshape(BroadcastPrefix(SliceAxis(queries, 0, AxisElem(row)), a.config.heads/a.config.kvHeads), 1, -1, 1)
	}
	visible := LogicalAnd(LessOrEqual(key(number), query(number)), LessThan(query(number), InsertAxes(end, 0, 0)))
	if window > 0 {
		visible = LogicalAnd(visible, LessThan(Sub(query(position), key(position)), ConstAs(end, window)))
	}
	logits := a.product(q, 2, k, 1)
	return Where(BroadcastToDims(visible, logits.Shape().Dimensions...), logits, Infinity(q.Graph(), logits.DType(), -1))
}

// tilesOnDevice is the [treeAttention] of a tree on a GPU.
type tilesOnDevice struct{}

func (tilesOnDevice) attend(p *Pass, l int, layer []activations, i int) {
	m, t := p.model, &layer[i]
	t.attended, t.logSum = m.emptySoftmax(t.q)
	for _, j := range p.seen(l, i) {
		p.checkContext()
		device.Replace(m.runPair("attend", m.attendKernel, p.pair(l, layer, i, j), layer[j].v, t.attended, t.logSum), &t.attended, &t.logSum)
	}
}

// emptySoftmax is the state of queries that have seen no key yet. It is finite, so one whose keys are all knocked out keeps it.
func (m *Model) emptySoftmax(q device.Array) (attended, logSum device.Array) {
	out := m.run("empty softmax", emptySoftmaxKernel, q)
	return out[0], out[1]
}

func emptySoftmaxKernel(in []*Node) []*Node {
	zeros := ZerosLike(in[0])
	return []*Node{zeros, AddScalar(SliceAxis(zeros, 2, AxisElem(0)), -math.MaxFloat32)}
}

func (a arithmetic) attendKernel(logits, _ *Node, in []*Node) []*Node {
	v, attended, logSum := in[0], in[1], in[2]
	top := Max(logSum, ReduceAndKeep(logits, ReduceMax, 2))
	earlier, these := Exp(Sub(logSum, top)), Exp(Sub(logits, top))
	sum := Add(earlier, ReduceAndKeep(these, ReduceSum, 2))
	attended = Div(Add(Mul(attended, earlier), a.product(these, 2, v, 2)), sum)
	return []*Node{attended, Add(top, Log(sum))}
}

func (tilesOnDevice) zeros(m *Model, t activations) qkv {
	return qkv{m.zerosLike(t.q), m.zerosLike(t.k), m.zerosLike(t.v)}
}

func (tilesOnDevice) backward(p *Pass, l int, layer []activations, i int, dAttended device.Array, d []qkv, live []bool) {
	m, t := p.model, layer[i]
	// What every key tile needs is worked out once. XLA multiplies faster when the left operand is summed over its last axis.
	once := m.run("attend backward, once", func(in []*Node) []*Node {
		q, attended, dAttended := in[0], in[1], in[2]
		return []*Node{Transpose(q, 1, 2), Transpose(dAttended, 1, 2), ReduceAndKeep(Mul(attended, dAttended), ReduceSum, 2)}
	}, t.q, t.attended, dAttended)
	defer device.Free(once...)

	for _, j := range p.seen(l, i) {
		if !live[j] {
			continue
		}
		p.checkContext()
		in := []device.Array{layer[j].v, t.logSum, dAttended, once[0], once[1], once[2], d[i].q, d[j].k, d[j].v}
		device.Replace(m.runPair("attend backward", m.attendBackwardKernel, p.pair(l, layer, i, j), in...), &d[i].q, &d[j].k, &d[j].v)
	}
}

func (a arithmetic) attendBackwardKernel(logits, k *Node, in []*Node) []*Node {
	v, logSum, dAttended, qT, dAttendedT, meanDProbs, dq, dk, dv := in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7], in[8]
	probs := Exp(Sub(logits, logSum))
	dLogits := Mul(probs, Sub(a.product(dAttended, 2, v, 1), meanDProbs))
	return []*Node{
		Add(dq, a.product(dLogits, 2, k, 2)),
		Add(dk, a.product(qT, 2, dLogits, 1)),
		Add(dv, a.product(dAttendedT, 2, probs, 1)),
	}
}
