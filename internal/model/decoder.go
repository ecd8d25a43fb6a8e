package model

import (
	"math"
	"strings"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// This file is the decoder's arithmetic on one tile of tokens. A layer is project, then attention
// (attend_host.go or attend_device.go), which alone looks beyond the tile, then mix.
// In a pass with dropout, both take the tile's dropout keys as one more input.

const (
	embeddingName = embeddingModule + ".weight"
	headName      = headModule + ".weight"
)

// weight is a named parameter, as Hugging Face names and shapes it.
type weight struct {
	name string
	dims []int
}

func (w weight) size() int {
	size := 1
	for _, n := range w.dims {
		size *= n
	}
	return size
}

// moduleOf is the name of the module whose main weight w is.
func moduleOf(w weight) string { return strings.TrimSuffix(w.name, ".weight") }

func linearWeights(name string, out, in int, bias bool) []weight {
	weights := []weight{{name + ".weight", []int{out, in}}}
	if bias {
		weights = append(weights, weight{name + ".bias", []int{out}})
	}
	return weights
}

func normWeights(name string, width int) []weight {
	return []weight{{name + ".weight", []int{width}}}
}

// projectStage maps x [tokens, width], and the rope's cos and sin, to queries, already scaled, keys and values.
// All are [tokens, heads, headDim].
func projectStage(c Config) *stage {
	s := &stage{name: "project", differentiable: 1}
	s.uses(normWeights("input_layernorm", c.width),
		linearWeights("self_attn.q_proj", c.heads*c.headDim, c.width, c.qkvBias),
		linearWeights("self_attn.k_proj", c.kvHeads*c.headDim, c.width, c.qkvBias),
		linearWeights("self_attn.v_proj", c.kvHeads*c.headDim, c.width, c.qkvBias))
	if c.qkNorm {
		s.uses(normWeights("self_attn.q_norm", c.headDim), normWeights("self_attn.k_norm", c.headDim))
	}
	s.build = func(b *builder, in []*Node) []*Node {
		b.dropBy(in[3:])
		x, cos, sin := b.rmsNorm("input_layernorm", in[0]), in[1], in[2]
		tokens := x.Shape().Dim(0)
		heads := func(name string) *Node { return Reshape(b.linear(name, x), tokens, -1, c.headDim) }
		q, k, v := heads("self_attn.q_proj"), heads("self_attn.k_proj"), heads("self_attn.v_proj")
		if c.qkNorm {
			q, k = b.rmsNorm("self_attn.q_norm", b.keep(q)), b.rmsNorm("self_attn.k_norm", b.keep(k))
		}
		q = MulScalar(rotate(q, cos, sin), 1/math.Sqrt(c.queryScalar))
		return []*Node{q, rotate(k, cos, sin), v}
	}
	return s
}

// mixStage maps x and what its queries attended to, shaped as they are, to the layer's output [tokens, width].
func mixStage(c Config) *stage {
	s := &stage{name: "mix", differentiable: 2}
	s.uses(linearWeights("self_attn.o_proj", c.width, c.heads*c.headDim, c.outBias),
		normWeights("post_attention_layernorm", c.width),
		linearWeights("mlp.gate_proj", c.mlpWidth, c.width, c.mlpBias),
		linearWeights("mlp.up_proj", c.mlpWidth, c.width, c.mlpBias),
		linearWeights("mlp.down_proj", c.width, c.mlpWidth, c.mlpBias))
	if c.postNorms {
		s.uses(normWeights("pre_feedforward_layernorm", c.width), normWeights("post_feedforward_layernorm", c.width))
	}
	s.build = func(b *builder, in []*Node) []*Node {
		b.dropBy(in[2:])
		x, attended, tokens := in[0], in[1], in[0].Shape().Dim(0)
		attended = b.linear("self_attn.o_proj", Reshape(attended, tokens, -1))
		if !c.postNorms {
			x = b.keep(Add(x, attended))
			return []*Node{Add(x, b.mlp(b.rmsNorm("post_attention_layernorm", x)))}
		}
		x = Add(x, b.rmsNorm("post_attention_layernorm", b.keep(attended)))
		return []*Node{Add(x, b.rmsNorm("post_feedforward_layernorm", b.keep(b.mlp(b.rmsNorm("pre_feedforward_layernorm", x)))))}
	}
	return s
}

func (b *builder) mlp(x *Node) *Node {
	gate, up := b.keep(b.linear("mlp.gate_proj", x)), b.keep(b.linear("mlp.up_proj", x))
	logit := gate
	if b.config.gelu { // in its approximation by tanh, since (1 + tanh u)/2 is the sigmoid of 2u
		logit = MulScalar(Mul(gate, OnePlus(MulScalar(Square(gate), 0.044715))), 2*math.Sqrt(2/math.Pi))
	}
	return b.linear("mlp.down_proj", Mul(Mul(gate, Sigmoid(logit)), up))
}

func (b *builder) linear(name string, x *Node) *Node {
	y := b.product(x, 1, b.weights[name+".weight"], 1)
	if bias, ok := b.weights[name+".bias"]; ok {
		y = Add(y, InsertAxes(bias, 0))
	}
	if a, ok := b.weights[name+loraA]; ok {
		thin := MulScalar(b.product(b.drop(name, x), 1, a, 1), b.scale)
		y = Add(y, b.product(thin, 1, b.weights[name+loraB], 1))
	}
	if _, ok := b.weights[name+tokenRows]; ok {
		y = Add(y, b.trainedLogits(name, x))
	}
	return y
}

func (b *builder) rmsNorm(name string, x *Node) *Node {
	rms := Sqrt(AddScalar(ReduceAndKeep(Square(x), ReduceMean, -1), b.config.normEps))
	weight := b.weights[name+".weight"]
	if b.config.normsFromZero {
		weight = OnePlus(weight)
	}
	return Mul(Mul(x, Reciprocal(rms)), ExpandLeftToRank(weight, x.Rank()))
}

// rotate applies the rope to x [tokens, heads, headDim], pairing each dimension with the one half a head on.
func rotate(x, cos, sin *Node) *Node {
	cos, sin = InsertAxes(cos, 1), InsertAxes(sin, 1)
	half := Split(x, 2, 2)
	return Concatenate([]*Node{
		Sub(Mul(half[0], cos), Mul(half[1], sin)),
		Add(Mul(half[1], cos), Mul(half[0], sin)),
	}, 2)
}

// product multiplies two matrices, or two stacks of them, summing over the given axis of each.
// In bf16 only the operands are rounded: sums and results are float32.
func (a arithmetic) product(l *Node, lAxis int, r *Node, rAxis int) *Node {
	var stack []int
	if l.Rank() == 3 {
		stack = []int{0}
	}
	dot := Dot(l, r)
	if a.bf16 && !a.ownProducts { // which round for themselves
		dot = device.QuickBF16(Dot(ConvertDType(l, dtypes.BFloat16), ConvertDType(r, dtypes.BFloat16)))
	}
	return dot.General([]int{lAxis}, stack, []int{rAxis}, stack)
}
