package model

import (
	"hash/crc32"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/internal/compute/device"
)

// Dropout on an adapter's input has no generator and keeps no mask. Whether a feature is dropped is a hash of the seed,
// the step, the layer, the module, the feature and the token's place: the text up to it. So a resumed run, a layer that is
// computed again and the backward pass all repeat it, and how a batch falls into trees changes nothing.

// SetDropout sets the dropout of the passes that are made with Want.Backward. No other pass has any.
func (m *Model) SetDropout(rate float64, seed uint64, step int) {
	m.dropout, m.dropoutKey = rate, mix(mix(0, seed), uint64(step))
}

// mix hashes a value into a key, by SplitMix64's finaliser.
func mix(key, value uint64) uint64 {
	x := key + (value+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// drawDropout gives each tile its tokens' keys for each layer.
func (p *Pass) drawDropout() {
	m := p.model
	if m.dropout == 0 || m.adapter == nil {
		return
	}
	places := make([]uint64, len(p.tiles)*m.tileSize)
	path := []uint64{m.dropoutKey} // nodes come depth first, so a parent is the latest one of its depth
	for node, token := range p.tree.Tokens {
		depth := p.tree.Positions[node]
		places[node] = mix(path[depth], uint64(token))
		path = append(path[:depth+1], places[node])
	}
	for i := range p.tiles {
		for l := range m.config.layers {
			keys := make([]int32, m.tileSize)
			for j := range keys {
				keys[j] = int32(mix(places[i*m.tileSize+j], uint64(l)))
			}
			p.tiles[i].dropout = append(p.tiles[i].dropout, device.Upload(m.device, keys, len(keys)))
		}
	}
}

// dropoutKeys is the tile's keys for layer l, or nil in a pass without dropout.
func (t tile) dropoutKeys(l int) device.Array {
	if t.dropout == nil {
		return nil
	}
	return t.dropout[l]
}

// dropBy takes what follows a stage's other inputs: the tile's dropout keys, or nothing.
func (b *builder) dropBy(rest []*Node) {
	if len(rest) > 0 {
		b.dropoutKeys = rest[0]
	}
}

// drop applies the module's dropout to x [tokens, features].
func (b *builder) drop(module string, x *Node) *Node {
	if b.dropoutKeys == nil {
		return x
	}
	g := x.Graph()
	features := Add(Iota(g, shapes.Make(dtypes.Uint32, 1, x.Shape().Dim(1)), 1), Const(g, crc32.ChecksumIEEE([]byte(module))))
	draws := scramble(Add(InsertAxes(Bitcast(b.dropoutKeys, dtypes.Uint32), -1), scramble(features)))
	kept := GreaterOrEqual(draws, Const(g, uint32(b.dropout*(1<<32))))
	return Mul(x, StopGradient(MulScalar(ConvertDType(kept, x.DType()), 1/(1-b.dropout))))
}

// scramble is MurmurHash3's finaliser.
func scramble(x *Node) *Node {
	fold := func(x *Node, bits uint32) *Node { return BitwiseXor(x, BitwiseShiftRightLogicalScalar(x, bits)) }
	x = Mul(fold(x, 16), Const(x.Graph(), uint32(0x85ebca6b)))
	x = Mul(fold(x, 13), Const(x.Graph(), uint32(0xc2b2ae35)))
	return fold(x, 16)
}
