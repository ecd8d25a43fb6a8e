package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/native"
)

// arithmetic is everything, shapes aside, that a kernel's graph depends on.
type arithmetic struct {
	config      Config
	bf16, gpu   bool
	ownProducts bool // the stages' matrix products are package native's
}

type kernelKey struct {
	arithmetic
	name string
}

// run applies the kernel of that name, which models of the same arithmetic share.
func (m *Model) run(name string, build func([]*Node) []*Node, inputs ...device.Array) []device.Array {
	return m.device.Run(kernelKey{m.arithmetic, name}, build, inputs...)
}

// stage is a piece of the decoder that treats each token alone. It is written once, as a forward function, and
// compiled twice: forward and backward. Weights are inputs, so one compilation serves every layer.
type stage struct {
	name           string
	weights        []weight
	differentiable int // how many of the leading inputs get a cotangent
	build          func(b *builder, in []*Node) []*Node

	// back, if there is one, stands in for the gradient of build. It returns the weights' gradients, and then its inputs' cotangents.
	back func(b *builder, in, cotangents, weights []*Node) []*Node
}

func (s *stage) uses(weights ...[]weight) {
	s.weights = append(s.weights, slices.Concat(weights...)...)
}

// builder is what a stage builds its graph with.
type builder struct {
	arithmetic
	loraSettings
	weights     map[string]*Node
	tokens      []int32 // whose rows in the head are trained
	dropoutKeys *Node   // the tokens' keys for dropout, or nil
	kept        []*Node // the nodes passed to keep
	saved       []*Node // going backward: their values from the forward pass
}

// loraSettings is what a stage's graph takes from an adapter.
type loraSettings struct{ scale, dropout float64 }

// binding is a stage with the weights under one prefix, an adapter's included.
type binding struct {
	loraSettings
	names  []string // without the prefix
	arrays []device.Array
	tokens []int32 // whose rows in the head are trained
}

// stageKey is everything, shapes aside, that a stage's graph depends on.
type stageKey struct {
	kernelKey
	loraSettings
	weights, trained, tokens string
}

func (m *Model) bind(s *stage, prefix string, dropping bool) (b binding) {
	add := func(name string) { b.names, b.arrays = append(b.names, name), append(b.arrays, m.Weights[prefix+name]) }
	for _, w := range s.weights {
		if add(w.name); m.adapter != nil && m.Weights[prefix+moduleOf(w)+loraA] != nil {
			add(moduleOf(w) + loraA)
			add(moduleOf(w) + loraB)
			if b.scale = m.adapter.scale(); dropping {
				b.dropout = m.dropout
			}
		}
		if m.adapter != nil && m.adapter.tokensOf(moduleOf(w)) != nil {
			add(moduleOf(w) + tokenRows)
			b.tokens = m.adapter.tokensOf(moduleOf(w))
		}
	}
	return b
}

func (m *Model) stageKey(name string, b binding, trained []string) stageKey {
	return stageKey{kernelKey{m.arithmetic, name}, b.loraSettings, strings.Join(b.names, " "), strings.Join(trained, " "),
		fmt.Sprint(b.tokens)}
}

func (m *Model) builder(bound binding, weights, saved []*Node) *builder {
	b := &builder{arithmetic: m.arithmetic, loraSettings: bound.loraSettings, weights: map[string]*Node{}, tokens: bound.tokens,
		saved: saved}
	for i, name := range bound.names {
		b.weights[name] = ConvertDType(weights[i], dtypes.Float32)
	}
	return b
}

// keep marks a value that is costly to compute. The forward kernel returns it, and the backward kernel
// is handed it again, so that XLA drops the matrix product that made it.
func (b *builder) keep(x *Node) *Node {
	b.kept = append(b.kept, x)
	if len(b.saved) == 0 {
		return x
	}
	return b.saved[len(b.kept)-1]
}

// gradients applies the chain rule, by hand across the cuts that keep made and by GoMLX between them.
func (b *builder) gradients(outputs, cotangents, inputs []*Node) []*Node {
	weigh := func(x, cotangent *Node) *Node { return ReduceAllSum(Mul(x, StopGradient(cotangent))) }
	total := weigh(outputs[0], cotangents[0])
	for i := 1; i < len(cotangents); i++ {
		total = Add(total, weigh(outputs[i], cotangents[i]))
	}
	for i, x := range slices.Backward(b.kept) {
		total = Add(total, weigh(x, Gradient(total, b.saved[i])[0]))
	}
	return Gradient(total, inputs...)
}

// lower is the last thing done to a stage's graph.
func (b *builder) lower(g *Graph) {
	if b.ownProducts {
		native.LowerProducts(g, b.bf16)
	}
}

// withoutNilLast leaves out a stage's last input if it is nil, as a tile's dropout keys may be.
func withoutNilLast(inputs []device.Array) (_ []device.Array, whole bool) {
	if last := len(inputs) - 1; inputs[last] == nil {
		return inputs[:last], false
	}
	return inputs, true
}

// forward runs a stage with the weights under prefix. It returns the stage's outputs, followed by what it keeps.
func (m *Model) forward(s *stage, prefix string, inputs ...device.Array) []device.Array {
	inputs, dropping := withoutNilLast(inputs)
	bound := m.bind(s, prefix, dropping)
	return m.device.Run(m.stageKey(s.name, bound, nil), func(in []*Node) []*Node {
		b := m.builder(bound, in[len(inputs):], nil)
		outputs := s.build(b, in[:len(inputs)])
		b.lower(in[0].Graph())
		return append(outputs, b.kept...)
	}, slices.Concat(inputs, bound.arrays)...)
}

// backward takes the cotangents of a stage's leading outputs, adds to grads the gradients of the weights that it has,
// and returns the cotangents of the differentiable inputs. A frozen weight's gradient is not in the graph at all.
func (m *Model) backward(s *stage, prefix string, inputs, kept, cotangents []device.Array, grads Tensors) []device.Array {
	inputs, dropping := withoutNilLast(inputs)
	bound := m.bind(s, prefix, dropping)
	var trained []string
	var sums []device.Array
	for _, name := range bound.names {
		if sum := grads[prefix+name]; sum != nil {
			trained, sums = append(trained, name), append(sums, sum)
		}
	}
	out := m.device.Run(m.stageKey(s.name+" backward", bound, trained), func(in []*Node) []*Node {
		next := func(like []device.Array) (nodes []*Node) {
			nodes, in = in[:len(like)], in[len(like):]
			return nodes
		}
		inputs, kept, cotangents, weights, sums := next(inputs), next(kept), next(cotangents), next(bound.arrays), next(sums)
		b := m.builder(bound, weights, kept)
		var wanted []*Node
		for _, name := range trained {
			wanted = append(wanted, b.weights[name])
		}
		var out []*Node
		if s.back != nil {
			out = s.back(b, inputs, cotangents, wanted)
		} else {
			out = b.gradients(s.build(b, inputs), cotangents, append(wanted, inputs[:s.differentiable]...))
		}
		for i, sum := range sums {
			out[i] = Add(sum, out[i])
		}
		b.lower(inputs[0].Graph())
		return out
	}, slices.Concat(inputs, kept, cotangents, bound.arrays, sums)...)

	device.Free(sums...)
	for i, name := range trained {
		grads[prefix+name] = out[i]
	}
	return out[len(sums):]
}

// add returns x + y, and frees both.
func (m *Model) add(x, y device.Array) device.Array {
	defer device.Free(x, y)
	return m.run("add", func(in []*Node) []*Node { return []*Node{Add(in[0], in[1])} }, x, y)[0]
}

func (m *Model) zerosLike(a device.Array) device.Array {
	return m.device.Zeros(a.Shape().Dimensions...)
}
