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
	keyMask               // on a GPU
	tokens   device.Array // [size]; -1 in the padding
	cos, sin device.Array // [size, headDim/2]
	sees     []int        // the tiles that hold a node visible from this one, its own first

	dropout []device.Array // by layer, each token's key [size]; nil in a pass without dropout
}

// keyMask says which queries see each key of a tile or a page, and with what bias. That is nil where no key has any.
type keyMask struct{ nodes, ends, bias device.Array }

// keyMask covers the nodes of a tree from start on, one for each of the ends.
func (m *Model) keyMask(tree *data.Tree, start int, ends []int32) keyMask {
	size := len(ends)
	mask := keyMask{nodes: device.Upload(m.device, places(size, 0, size, start), size), ends: device.Upload(m.device, ends, size)}
	if bias := tree.Bias[start:min(start+size, len(tree.Bias))]; slices.ContainsFunc(bias, func(b float32) bool { return b != 0 }) {
		mask.bias = device.Upload(m.device, slices.Concat(bias, make([]float32, size-len(bias))), size)
	}
	return mask
}

// cut splits a tree into tiles. The last is filled up with nodes that see only themselves and that nothing sees.
func (m *Model) cut(tree *data.Tree) []tile {
	m.checkTokens(tree)
	size := m.tileSize
	tiles := make([]tile, (len(tree.Tokens)+size-1)/size)
	reach := make([]int, len(tiles)) // one past the last node that sees into each tile
	for i := range tiles {
		start := i * size
		tokens, positions, ends := slices.Repeat([]int32{-1}, size), make([]int32, size), places(size, 0, size, start+1)
		copy(tokens, tree.Tokens[start:])
		copy(positions, tree.Positions[start:])
		copy(ends, tree.End[start:])
		reach[i] = int(slices.Max(ends))
		cos, sin := m.config.rope.table(positions, m.config.headDim)

		t := tile{
			tokens: device.Upload(m.device, tokens, size),
			cos:    device.Upload(m.device, cos, size, len(cos)/size),
			sin:    device.Upload(m.device, sin, size, len(sin)/size),
		}
		if m.gpu {
			t.keyMask = m.keyMask(tree, start, ends)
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
	device.Free(t.tokens, t.nodes, t.ends, t.bias, t.cos, t.sin)
	device.Free(t.dropout...)
}
