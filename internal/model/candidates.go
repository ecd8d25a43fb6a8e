package model

import (
	"fmt"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// Apart from a GPU's free text (draw_device.go), tokens are drawn on the host, in float64. This file fetches no more logits than that reads.

// candidates is the set of tokens among which one reply's next token is drawn.
type candidates struct {
	row    int       // of the logits, counted through all the head's groups
	tokens []int32   // nil for the whole vocabulary
	logits []float32 // of those tokens
}

// A ballot is the draw of one token of a reply.
type ballot struct {
	reply *reply
	sets  []candidates // under the prompt, and then under each contrast
	drawn *drawn       // if the device has made the draw
}

// newBallot takes the row of each of the reply's readers.
func newBallot(r *reply, rows []int) *ballot {
	b, tokens := &ballot{reply: r}, r.allowed()
	for _, row := range rows {
		b.sets = append(b.sets, candidates{row: row, tokens: tokens})
	}
	return b
}

// fetch gives each ballot its draw or its sets' logits, from the last layer's output x. The sets' rows index targets.
func (p *Pass) fetch(x []device.Array, targets []int, ballots []*ballot, s Sampling) {
	m, greedy := p.model, s.Temperature == 0
	var onDevice []*ballot
	byGroup := make([][]*candidates, (len(targets)+m.headRows()-1)/m.headRows())
	for _, b := range ballots {
		if m.gpu && b.reply.Choices == nil && b.reply.Guidance.Among == nil {
			onDevice = append(onDevice, b)
			continue
		}
		greedy = greedy && len(b.sets) == 1
		for i, set := range b.sets {
			byGroup[set.row/m.headRows()] = append(byGroup[set.row/m.headRows()], &b.sets[i])
		}
	}
	p.drawOnDevice(x, targets, onDevice, s)
	for i, group := range slices.Collect(slices.Chunk(targets, m.headRows())) {
		if byGroup[i] == nil {
			continue
		}
		logits := p.logits(group, x)
		m.fetchLogits(byGroup[i], logits, greedy)
		device.Free(logits)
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
		return []*Node{ArgMax(in[0], 1, dtypes.Int32), topLogit(in[0])}
	}, logits)
	defer device.Free(out...)
	tokens, values := device.Download[int32](m.device, out[0]), device.Download[float32](m.device, out[1])
	for _, b := range sets {
		b.tokens, b.logits = tokens[b.row:][:1], values[b.row:][:1]
	}
}

// topLogit is the highest in each row, or NaN if any is.
// That must reach the draw, which refuses it, and a device's maximum may pass over one.
func topLogit(logits *Node) *Node {
	return Add(ReduceMax(logits, 1), MaskedReduceSum(logits, IsNaN(logits), 1))
}

func (m *Model) fetchAll(sets []*candidates, logits device.Array) {
	last := slices.MaxFunc(sets, func(a, b *candidates) int { return a.row - b.row }).row
	if n := powerOfTwo(last + 1); n < m.headRows() {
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
