package model

import (
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/device"
)

// arithmetic is everything, shapes aside, that a kernel's graph depends on.
type arithmetic struct {
	config Config
	bf16   bool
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
}

func (s *stage) uses(weights ...[]weight) {
	s.weights = append(s.weights, slices.Concat(weights...)...)
}

// builder is what a stage builds its graph with.
type builder struct {
	arithmetic
	weights map[string]*Node
	kept    []*Node // the nodes passed to keep
	saved   []*Node // going backward: their values from the forward pass
}

func (m *Model) builder(s *stage, weights, saved []*Node) *builder {
	b := &builder{arithmetic: m.arithmetic, weights: map[string]*Node{}, saved: saved}
	for i, w := range s.weights {
		b.weights[w.name] = weights[i]
	}
	return b
}

// keep marks a value that is dear to compute. The forward kernel returns it, and the backward kernel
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

// forward runs a stage with the weights under prefix. It returns the stage's outputs, followed by what it keeps.
func (m *Model) forward(s *stage, prefix string, inputs ...device.Array) []device.Array {
	args := slices.Clone(inputs)
	for _, w := range s.weights {
		args = append(args, m.Weights[prefix+w.name])
	}
	return m.run(s.name, func(in []*Node) []*Node {
		b := m.builder(s, in[len(inputs):], nil)
		outputs := s.build(b, in[:len(inputs)])
		return append(outputs, b.kept...)
	}, args...)
}

// backward takes the cotangents of a stage's leading outputs, adds its weights' gradients to grads,
// and returns the cotangents of its differentiable inputs.
func (m *Model) backward(s *stage, prefix string, inputs, kept, cotangents []device.Array, grads Tensors) []device.Array {
	var weights, sums []device.Array
	for _, w := range s.weights {
		weights, sums = append(weights, m.Weights[prefix+w.name]), append(sums, grads[prefix+w.name])
	}
	out := m.run(s.name+" backward", func(in []*Node) []*Node {
		next := func(like []device.Array) (nodes []*Node) {
			nodes, in = in[:len(like)], in[len(like):]
			return nodes
		}
		inputs, kept, cotangents, weights, sums := next(inputs), next(kept), next(cotangents), next(weights), next(sums)
		b := m.builder(s, weights, kept)
		out := b.gradients(s.build(b, inputs), cotangents, slices.Concat(weights, inputs[:s.differentiable]))
		for i, sum := range sums {
			out[i] = Add(sum, out[i])
		}
		return out
	}, slices.Concat(inputs, kept, cotangents, weights, sums)...)

	device.Free(sums...)
	for i, w := range s.weights {
		grads[prefix+w.name] = out[i]
	}
	return out[len(sums):]
}

// add returns x + y, and frees both.
func (m *Model) add(x, y device.Array) device.Array {
	defer device.Free(x, y)
	return m.run("add", func(in []*Node) []*Node { return []*Node{Add(in[0], in[1])} }, x, y)[0]
}

func (m *Model) zerosLike(a device.Array) device.Array {
	return m.run("zeros", func(in []*Node) []*Node { return []*Node{ZerosLike(in[0])} }, a)[0]
}

// zeros needs no kernel, and so no compilation, but is made on the host: it is for small arrays.
func (m *Model) zeros(dims ...int) device.Array {
	size := 1
	for _, n := range dims {
		size *= n
	}
	return device.Upload(m.device, make([]float32, size), dims...)
}
