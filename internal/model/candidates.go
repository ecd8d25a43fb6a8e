package model

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// Tokens are drawn on the host, in float64 and from each episode's own generator. This file fetches no more logits than a draw reads.

// candidates is the set of tokens among which one reply's next token is drawn.
type candidates struct {
	row    int       // of the logits, counted through all the head's groups
	tokens []int32   // nil for the whole vocabulary
	logits []float32 // of those tokens
}

// fetch gives each set its logits, from the last layer's output x. The sets' rows index targets.
func (p *Pass) fetch(x []device.Array, targets []int, sets []candidates, greedy bool) {
	m, first := p.model, 0
	for group := range slices.Chunk(targets, m.headRows()) {
		r := p.gather(group, x)
		logits := m.forward(m.logitsOnly, "", r.hidden)[0]
		var own []*candidates
		for i, b := range sets {
			if first <= b.row && b.row < first+len(group) {
				own = append(own, &sets[i])
			}
		}
		m.fetchLogits(own, logits, greedy)
		device.Free(logits)
		r.free()
		first += len(group)
	}
}

// fetchLogits gives each set its logits, out of those of the head's group [headRows, vocabulary].
// Where the draw is greedy, the whole vocabulary is narrowed to its likeliest token.
func (m *Model) fetchLogits(sets []*candidates, logits device.Array, greedy bool) {
	var limited, free []*candidates
	for _, b := range sets {
		if b.row %= m.headRows(); b.tokens != nil {
			limited = append(limited, b)
		} else {
			free = append(free, b)
		}
	}
	if limited != nil {
		m.fetchAllowed(limited, logits)
	}
	if free != nil && greedy {
		m.fetchLikeliest(free, logits)
	} else if free != nil {
		m.fetchAll(free, logits)
	}
}

func (m *Model) fetchAllowed(sets []*candidates, logits device.Array) {
	var places []int32
	for _, b := range sets {
		for _, token := range b.tokens {
			m.checkToken(token)
			places = append(places, int32(b.row*m.config.Vocabulary)+token)
		}
	}
	list := m.uploadPlaces(places)
	out := m.run("allowed logits", func(in []*Node) []*Node {
		return []*Node{Gather(Reshape(in[0], -1), InsertAxes(in[1], -1))}
	}, logits, list)[0]
	defer device.Free(list, out)
	values := device.Download[float32](m.device, out)
	for _, b := range sets {
		b.logits, values = values[:len(b.tokens)], values[len(b.tokens):]
	}
}

func (m *Model) fetchLikeliest(sets []*candidates, logits device.Array) {
	out := m.run("likeliest", func(in []*Node) []*Node {
		// A NaN must reach the draw, which refuses it, and a device's maximum may pass over one.
		nan := MaskedReduceSum(in[0], IsNaN(in[0]), 1)
		return []*Node{ArgMax(in[0], 1, dtypes.Int32), Add(ReduceMax(in[0], 1), nan)}
	}, logits)
	defer device.Free(out...)
	tokens, values := device.Download[int32](m.device, out[0]), device.Download[float32](m.device, out[1])
	for _, b := range sets {
		b.tokens, b.logits = tokens[b.row:][:1], values[b.row:][:1]
	}
}

func (m *Model) fetchAll(sets []*candidates, logits device.Array) {
	last := slices.MaxFunc(sets, func(a, b *candidates) int { return a.row - b.row }).row
	if n := 1 << bits.Len(uint(last)); n < m.headRows() { // a power of two, so that there are few compilations
		logits = m.run(fmt.Sprint("first rows ", n), func(in []*Node) []*Node {
			return []*Node{SliceAxis(in[0], 0, AxisRange(0, n))}
		}, logits)[0]
		defer device.Free(logits)
	}
	values := device.Download[float32](m.device, logits)
	for _, b := range sets {
		b.logits = values[b.row*m.config.Vocabulary:][:m.config.Vocabulary]
	}
}
