package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// tile is a run of consecutive nodes of a tree. Every tile has the same size, so no kernel is compiled for a new length.
type tile struct {
	tokens          device.Array // [size]; -1 in the padding
	rope, otherRope angles
	sees            []int // the tiles that hold a node visible from this one, its own first

	shallowest, deepest int // of its nodes' positions

	plans [2]device.Array // on a GPU, for layers without a window and with one: see [Pass.uploadPlan]

	dropout []device.Array // by layer, each token's key [size]; nil in a pass without dropout
}

// angles are a rope's for a tile, each [size, headDim/2].
type angles struct{ cos, sin device.Array }

func (m *Model) angles(r rope, positions []int32) angles {
	cos, sin := r.table(positions, m.config.headDim)
	size, pairs := len(positions), m.config.headDim/2
	return angles{device.Upload(m.device, cos, size, pairs), device.Upload(m.device, sin, size, pairs)}
}

// angles are those of layer l's rope.
func (t *tile) angles(c Config, l int) angles {
	if c.otherRopeLayers.has(l) {
		return t.otherRope
	}
	return t.rope
}

// projectInputs are those of the project stage of layer l, for tile i.
func (p *Pass) projectInputs(l, i int, x device.Array) []device.Array {
	rope := p.tiles[i].angles(p.model.config, l)
	return []device.Array{x, rope.cos, rope.sin, p.tiles[i].dropoutKeys(l)}
}

// seen lists the tiles that hold a node visible from tile i in layer l.
func (p *Pass) seen(l, i int) []int {
	t, window := p.tiles[i], p.model.config.windowOf(l)
	return slices.DeleteFunc(slices.Clone(t.sees), func(j int) bool { return window > 0 && t.shallowest-p.tiles[j].deepest >= window })
}

// cut splits a tree into tiles. The last is filled up with nodes that nothing sees.
func (m *Model) cut(tree *data.Tree) []tile {
	m.checkTokens(tree)
	size := m.tileSize
	tiles := make([]tile, (len(tree.Tokens)+size-1)/size)
	reach := make([]int, len(tiles)) // one past the last node that sees into each tile
	for i := range tiles {
		start := i * size
		tokens, positions := slices.Repeat([]int32{-1}, size), make([]int32, size)
		copy(tokens, tree.Tokens[start:])
		filled := positions[:copy(positions, tree.Positions[start:])]
		reach[i] = max(start+size, int(slices.Max(tree.End[start:][:len(filled)])))

		t := tile{
			tokens: device.Upload(m.device, tokens, size), rope: m.angles(m.config.rope, positions),
			shallowest: int(slices.Min(filled)), deepest: int(slices.Max(filled)),
		}
		if m.config.otherRopeLayers != "" {
			t.otherRope = m.angles(m.config.otherRope, positions)
		}
		for j := i; j >= 0; j-- {
			if reach[j] > start {
				t.sees = append(t.sees, j)
			}
		}
		tiles[i] = t
	}
	return tiles
}

func (m *Model) checkTokens(tree *data.Tree) {
	for _, id := range tree.Tokens {
		m.checkToken(id)
	}
	for _, target := range tree.Targets {
		m.checkToken(target.Token)
	}
}

// checkToken guards against XLA's habit of clamping an index that is out of range.
func (m *Model) checkToken(id int32) {
	if id < 0 || int(id) >= m.config.Vocabulary {
		panic(fmt.Errorf("token %d is outside the model's vocabulary of %d: the tokenizer does not fit the model", id, m.config.Vocabulary))
	}
}

// checkBias refuses a value of which the softmax would make NaN.
func checkBias(b data.Bias) error {
	if !(b.Value <= math.MaxFloat32) {
		return fmt.Errorf("an attention bias must be finite, or -Inf to knock tokens out, not %g", b.Value)
	}
	return nil
}

func (t tile) free() {
	device.Free(t.tokens, t.plans[0], t.plans[1], t.rope.cos, t.rope.sin, t.otherRope.cos, t.otherRope.sin)
	device.Free(t.dropout...)
}
