package model

import (
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/native"
)

// tilesOnHost is the [attender] of a tree. Package native reads and writes the tiles' arrays where they lie.
type tilesOnHost struct{}

func (c Config) nativeHeads() native.Heads {
	return native.Heads{Query: c.heads, KV: c.kvHeads, Dim: c.headDim}
}

func (c Config) nativeMask(l int, tree *data.Tree) native.Mask {
	return native.Mask{Ends: tree.End, Bias: tree.Bias, Positions: tree.Positions, Window: c.windowOf(l)}
}

// hostKeys views layer l's keys and values of the tiles up to last, or their cotangents.
func (p *Pass) hostKeys(l, last int, of func(tile int) (k, v device.Array)) *native.Keys {
	c := p.model.config
	keys := &native.Keys{Heads: c.nativeHeads(), Mask: c.nativeMask(l, p.tree)}
	for i := range last + 1 {
		k, v := of(i)
		keys.AddTile(p.model.device.View(k), p.model.device.View(v))
	}
	return keys
}

// hostQueries views the queries of tile i, without its padding.
func (p *Pass) hostQueries(l int, layer []activations, i int) native.Queries {
	m, t := p.model, layer[i]
	keys := p.hostKeys(l, i, func(j int) (k, v device.Array) { return layer[j].k, layer[j].v })
	all := native.Queries{Keys: keys, Node: i * m.tileSize, Q: m.device.View(t.q), Attended: m.device.View(t.attended),
		LogSum: m.device.View(t.logSum)}
	return all.Slice(0, min(m.tileSize, len(p.tree.Tokens)-all.Node))
}

func (tilesOnHost) attend(p *Pass, l int, layer []activations, i int) {
	p.checkContext()
	m, t := p.model, &layer[i]
	t.attended, t.logSum = m.blankLike(t.q), m.device.Blank(m.tileSize, m.config.heads)
	native.Attend(p.hostQueries(l, layer, i))
}

func (m *Model) blankLike(a device.Array) device.Array {
	return m.device.Blank(a.Shape().Dimensions...)
}

// attendBackward adds to d what follows from dAttended, the cotangent of what tile i attended to.
func (p *Pass) attendBackward(l int, layer []activations, i int, dAttended device.Array, d []qkv) {
	p.checkContext()
	dKeys := p.hostKeys(l, i, func(j int) (k, v device.Array) { return d[j].k, d[j].v })
	p.hostQueries(l, layer, i).Backward(p.model.device.View(dAttended), p.model.device.View(d[i].q), dKeys)
}
