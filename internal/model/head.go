package model

import (
	"cmp"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/internal/compute/device"
)

// logitsStage maps hidden states [rows, width] to logits [rows, vocabulary].
func logitsStage(c Config) *stage {
	name := c.headModule()
	s := &stage{name: "logits"}
	s.uses(normWeights("model.norm", c.width), linearWeights(name, c.Vocabulary, c.width, false))
	s.build = func(b *builder, in []*Node) []*Node {
		return []*Node{b.linear(name, b.rmsNorm("model.norm", in[0]))}
	}
	return s
}

// headStage maps hidden states and targets [rows] to the targets' log-probabilities and the likeliest tokens.
// Logits are the largest activation of all, so they are computed again rather than kept.
// Any further inputs are those of [Pass.distribution].
func headStage(c Config) *stage {
	inner := logitsStage(c)
	s := &stage{name: "head", weights: inner.weights, differentiable: 1}
	s.build = func(b *builder, in []*Node) []*Node {
		logits := inner.build(b, in)[0]
		if len(in) > 2 {
			logits = Div(logits, in[2])
		}
		if len(in) > 3 {
			logits = restrict(logits, in[3], in[4])
		}
		shifted := Sub(logits, StopGradient(ReduceAndKeep(logits, ReduceMax, 1)))
		token := Iota(logits.Graph(), shapes.Make(dtypes.Int32, logits.Shape().Dimensions...), 1)
		target := MaskedReduceSum(shifted, Equal(token, InsertAxes(in[1], -1)), 1)
		return []*Node{Sub(target, Log(ReduceSum(Exp(shifted), 1))), ArgMax(logits, 1, dtypes.Int32)}
	}
	return s
}

// restrict hides the logits [rows, vocabulary] of the rows that are limited, except at the allowed places.
// Those are counted from 1 through all the rows, and 0 fills up their list.
func restrict(logits, limited, allowed *Node) *Node {
	marks := Zeros(logits.Graph(), shapes.Make(dtypes.Int32, 1+logits.Shape().Size()))
	marks = ScatterSum(marks, InsertAxes(allowed, -1), OnesLike(allowed), false, false)
	marks = Reshape(Slice(marks, AxisRangeToEnd(1)), logits.Shape().Dimensions...)
	return Where(GreaterOrEqual(marks, InsertAxes(limited, -1)), logits, ConstAs(logits, -1e30))
}

// distribution returns the head's inputs that make it score a group of targets as they were drawn:
// the temperature and, if any target was limited to some tokens, the two of [restrict].
func (p *Pass) distribution(group []int, want Want) []device.Array {
	if want.Temperature == 0 && want.Allowed == nil {
		return nil
	}
	m := p.model
	inputs := []device.Array{device.Upload(m.device, []float32{float32(cmp.Or(want.Temperature, 1))})}
	if want.Allowed == nil {
		return inputs
	}
	limited, allowed := make([]int32, m.headRows()), []int32{}
	for row, i := range group {
		for _, token := range want.Allowed[i] {
			limited[row], allowed = 1, append(allowed, 1+int32(row*m.config.Vocabulary)+token)
		}
	}
	return append(inputs, device.Upload(m.device, limited, len(limited)), m.uploadPlaces(allowed))
}

// uploadPlaces fills up a list of places among the head's logits with zeros, to one of a few sizes, so that there are few compilations.
func (m *Model) uploadPlaces(places []int32) device.Array {
	size := 16 * m.headRows()
	for size < len(places) {
		size *= 4
	}
	return device.Upload(m.device, slices.Concat(places, make([]int32, size-len(places))), size)
}

// rows is a group of targets that go through the head together. Only positions that predict
// a target are projected onto the vocabulary, which for an agent's episodes is a small share.
type rows struct {
	targets        []int  // indices into the tree's targets
	picks          []pick // where their hidden states lie
	hidden, tokens device.Array
	distribution   []device.Array
}

func (r rows) inputs() []device.Array {
	return append([]device.Array{r.hidden, r.tokens}, r.distribution...)
}

// pick holds, for each row, its place in one tile, or -1 if it lies in another.
type pick struct {
	tile   int
	places device.Array
}

func (r rows) free() {
	for _, pick := range r.picks {
		device.Free(pick.places)
	}
	device.Free(r.inputs()...)
}

// headRows is the size of a group: a tile, or less, since logits are large.
func (m *Model) headRows() int {
	if m.gpu {
		return min(m.tileSize, 512)
	}
	return min(m.tileSize, 128)
}

// headForward scores the targets from the last layer's output x.
func (p *Pass) headForward(x []device.Array, want Want) {
	m, targets := p.model, p.tree.Targets
	p.LogProbs, p.Likeliest = make([]float32, len(targets)), make([]int32, len(targets))
	order := make([]int, len(targets))
	for i := range order {
		order[i] = i
	}
	p.sortByNode(order)

	for group := range slices.Chunk(order, m.headRows()) {
		p.checkContext()
		r, tokens := p.gather(group, x, m.headRows()), make([]int32, m.headRows())
		for row, i := range group {
			tokens[row] = targets[i].Token
		}
		r.tokens = device.Upload(m.device, tokens, len(tokens))
		r.distribution = p.distribution(group, want)
		out := m.forward(m.head, "", r.inputs()...)
		logProbs, likeliest := device.Download[float32](m.device, out[0]), device.Download[int32](m.device, out[1])
		for row, i := range group {
			p.LogProbs[i], p.Likeliest[i] = logProbs[row], likeliest[row]
		}

		device.Free(out...)
		if want.Backward {
			p.rows = append(p.rows, r)
		} else {
			r.free()
		}
	}
}

// sortByNode orders indices into the tree's targets.
func (p *Pass) sortByNode(targets []int) {
	slices.SortStableFunc(targets, func(a, b int) int { return cmp.Compare(p.tree.Targets[a].Node, p.tree.Targets[b].Node) })
}

// logits gives the logits [headRows, vocabulary] that predict a group of targets, from the last layer's output x.
func (p *Pass) logits(group []int, x []device.Array) device.Array {
	r := p.gather(group, x, p.model.headRows())
	defer r.free()
	return p.model.forward(p.model.logitsOnly, "", r.hidden)[0]
}

// gather collects, in so many rows, the hidden states that predict a group of targets. It is quickest in the order of their nodes.
func (p *Pass) gather(group []int, x []device.Array, size int) rows {
	m := p.model
	r := rows{targets: group, hidden: m.device.Zeros(size, m.config.width)}
	for row := 0; row < len(group); {
		tile := int(p.tree.Targets[group[row]].Node) / m.tileSize
		places := slices.Repeat([]int32{-1}, size)
		for ; row < len(group) && int(p.tree.Targets[group[row]].Node)/m.tileSize == tile; row++ {
			places[row] = p.tree.Targets[group[row]].Node % int32(m.tileSize)
		}
		pick := pick{tile, device.Upload(m.device, places, size)}
		r.picks = append(r.picks, pick)
		device.Replace(m.run("pick", func(in []*Node) []*Node {
			return []*Node{splice(in[0], in[1], in[2])}
		}, r.hidden, x[tile], pick.places), &r.hidden)
	}
	return r
}

// splice replaces each row of into by from's at the given place, unless that is -1.
func splice(into, from, places *Node) *Node {
	return Where(IsNonNegative(places), Gather(from, InsertAxes(places, -1)), into)
}

// headBackward returns the cotangent of the last layer's output, for each live tile.
func (p *Pass) headBackward(cotangents []float32, live []bool, head func(rows, []float32) device.Array) []device.Array {
	m := p.model
	dx := make([]device.Array, len(p.tiles))
	for i := range dx {
		if live[i] {
			dx[i] = m.device.Zeros(m.tileSize, m.config.width)
		}
	}
	for _, r := range p.rows {
		p.checkContext()
		values := make([]float32, m.headRows())
		for row, i := range r.targets {
			values[row] = cotangents[i]
		}
		if !slices.ContainsFunc(values, func(v float32) bool { return v != 0 }) {
			continue
		}
		dHidden := head(r, values)
		for _, pick := range r.picks {
			if !live[pick.tile] {
				continue
			}
			device.Replace(m.run("pick backward", func(in []*Node) []*Node {
				dx, dHidden, places := in[0], in[1], in[2]
				dHidden = Where(IsNonNegative(places), dHidden, ZerosLike(dHidden))
				return []*Node{ScatterSum(dx, InsertAxes(MaxScalar(places, 0), -1), dHidden, false, false)}
			}, dx[pick.tile], dHidden, pick.places), &dx[pick.tile])
		}
		device.Free(dHidden)
	}
	return dx
}
