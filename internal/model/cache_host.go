package model

import (
	"github.com/heed/heed/internal/compute/native"
)

// onHost is the [attender] of caches. It has the stretches of each tile, and first adds their keys and values to their caches.
type onHost [][]stretch

func (e onHost) attend(p *Pass, l int, layer []activations, i int) {
	p.checkContext()
	m, t, heads := p.model, &layer[i], p.model.config.nativeHeads()
	t.attended = m.blankLike(t.q)
	k, v, floats := m.device.View(t.k), m.device.View(t.v), heads.KV*heads.Dim
	tile := native.Queries{Q: m.device.View(t.q), Attended: m.device.View(t.attended), LogSum: make([]float32, m.tileSize*heads.Query)}
	queries := make([]native.Queries, len(e[i]))
	for j, r := range e[i] {
		if r.cache.host == nil {
			r.cache.host = make([]native.Layer, m.config.layers)
		}
		own := &r.cache.host[l]
		own.Write(heads, r.node, k[r.start*floats:r.end*floats], v[r.start*floats:r.end*floats])
		tile.Keys, tile.Node = own.Keys(heads, m.config.nativeMask(l, r.tree)), r.node-r.start
		queries[j] = tile.Slice(r.start, r.end)
	}
	native.Attend(queries...)
}
