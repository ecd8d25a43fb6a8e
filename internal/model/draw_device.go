package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// A GPU draws free text itself, since the host would take longer over a vocabulary's logits than the device takes to make them.
// It does in float32 what [reply.guide] and [Sampling.draw] do, with the same one number from the episode's own generator.

// mostDrawRows bounds the rows of logits in one kernel.
const mostDrawRows = 512

// The columns of a draw's settings.
const (
	drawUniform = iota
	drawTemperature
	drawTopK
	drawTopP
	drawStrength
	drawMargin
	drawLogFloor
	drawColumns
)

// drawOnDevice settles ballots of free text, from the last layer's output x. Their sets' rows index targets.
func (p *Pass) drawOnDevice(x []device.Array, targets []int, ballots []*ballot, s Sampling) {
	m, readers := p.model, 1
	for _, b := range ballots {
		readers = max(readers, len(b.sets))
	}
	for group := range slices.Chunk(ballots, max(mostDrawRows/readers, 1)) {
		size := lanesFor(len(group))
		var own []int
		settings := slices.Repeat([]float32{0, float32(max(s.Temperature, 1e-30)), float32(cmp.Or(max(s.TopK, 0), m.config.Vocabulary)),
			float32(s.TopP), 0, 0, float32(math.Inf(-1))}, size)
		for i, b := range group {
			for k := range readers { // a reply with fewer readers repeats its last, which changes no score
				own = append(own, targets[b.sets[min(k, len(b.sets)-1)].row])
			}
			row := settings[i*drawColumns:]
			if s.Temperature > 0 {
				row[drawUniform] = float32(b.reply.Rand.Float64())
			}
			if g := b.reply.Guidance; len(b.sets) > 1 {
				row[drawStrength], row[drawMargin], row[drawLogFloor] = float32(g.Strength), float32(g.Margin), float32(math.Log(freeFloor))
			}
		}
		r, sent := p.gather(own, x, size*readers), device.Upload(m.device, settings, size, drawColumns)
		out := m.forward(drawStage(m.config, s), "", r.hidden, sent)[0]
		values := device.Download[float32](m.device, out)
		for i, b := range group {
			v := values[4*i:]
			b.drawn = &drawn{index: int(v[0]), logProb: float64(v[1]), entropy: float64(v[2]), top: v[3]}
		}
		r.free()
		device.Free(sent, out)
	}
}

// drawStage maps hidden states [draws*readers, width] and settings [draws, columns] to the fields of [drawn], [draws, 4].
func drawStage(c Config, s Sampling) *stage {
	inner, greedy, nucleus := logitsStage(c), s.Temperature == 0, s.nucleus()
	sorted := s.TopK > 0 || nucleus
	return &stage{name: fmt.Sprint("draw ", greedy, sorted, nucleus), weights: inner.weights, build: func(b *builder, in []*Node) []*Node {
		setting := func(i int) *Node { return SliceAxis(in[1], 1, AxisElem(i)) }
		logits := Reshape(inner.build(b, in)[0], in[1].Shape().Dim(0), -1, c.Vocabulary)
		return []*Node{drawAmong(guidedScores(logits, setting), setting, greedy, sorted, nucleus)}
	}}
}

// guidedScores maps logits [draws, readers, vocabulary] to scores [draws, vocabulary], which are -Inf for an implausible token.
func guidedScores(logits *Node, setting func(int) *Node) *Node {
	own := func(x *Node) *Node { return Squeeze(SliceAxis(x, 1, AxisElem(0)), 1) }
	if logits.Shape().Dim(1) == 1 {
		return own(logits)
	}
	shifted := Sub(logits, ReduceAndKeep(logits, ReduceMax, 2))
	logProbs := Sub(shifted, Log(ReduceAndKeep(Exp(shifted), ReduceSum, 2)))
	contrast := ReduceMax(SliceAxis(logProbs, 1, AxisRangeToEnd(1)), 1)
	gain, margin := Sub(own(logProbs), contrast), setting(drawMargin)
	scores := Add(own(logProbs), Mul(setting(drawStrength), Sub(gain, Min(Max(gain, Neg(margin)), margin))))
	return Where(LessThan(own(shifted), setting(drawLogFloor)), Infinity(logits.Graph(), dtypes.Float32, -1), scores)
}

// drawAmong draws from each row of logits.
func drawAmong(logits *Node, setting func(int) *Node, greedy, sorted, nucleus bool) *Node {
	sum := func(x *Node) *Node { return ReduceAndKeep(x, ReduceSum, 1) }
	only := func(these, x *Node) *Node { return Where(these, x, ZerosLike(x)) }
	top := InsertAxes(topLogit(logits), -1)
	if greedy {
		token := InsertAxes(ConvertDType(ArgMax(logits, 1, dtypes.Int32), dtypes.Float32), -1)
		return Concatenate([]*Node{token, ZerosLike(top), ZerosLike(top), top}, 1)
	}
	places := counting(logits.Graph(), logits.Shape().Dim(0), logits.Shape().Dim(1))
	tokens := places
	if sorted {
		logits, tokens = TopK(logits, logits.Shape().Dim(1), 1)
	}
	// reaching is the first place at which the weights so far reach a share of them all. Whatever the rounding, its weight is not 0.
	reaching := func(weights, share *Node) *Node {
		weighs := IsPositive(weights)
		sums := only(weighs, CumSum(weights, 1))
		reached := LogicalAnd(weighs, GreaterOrEqual(sums, Mul(share, ReduceAndKeep(sums, ReduceMax, 1))))
		return InsertAxes(MaskedReduceMin(places, reached, 1), -1)
	}
	x := Div(Sub(logits, top), setting(drawTemperature))
	weights := Exp(x)
	total, kept := sum(weights), only(LessThan(ConvertDType(places, dtypes.Float32), setting(drawTopK)), weights)
	if nucleus {
		kept = only(LessOrEqual(places, reaching(kept, setting(drawTopP))), kept)
	}
	chosen := Equal(places, reaching(kept, setting(drawUniform)))
	entropy := Sub(Log(total), Div(sum(only(IsPositive(weights), Mul(weights, x))), total))
	return Concatenate([]*Node{ConvertDType(sum(only(chosen, tokens)), dtypes.Float32), Sub(sum(only(chosen, x)), Log(total)), entropy, top}, 1)
}
