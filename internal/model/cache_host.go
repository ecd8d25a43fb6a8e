package model

import (
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/native"
)

// onHost is the [cachedAttention] for a CPU.
type onHost struct {
	runs [][]hostRun // by tile
}

// hostRun is those of one cache's new nodes that lie in one tile, from place start up to end.
type hostRun struct {
	cache            *Cache
	tree             *data.Tree
	node, start, end int
}

func (e *onHost) layOut(m *Model, tileSize, at int, cache *Cache, tree *data.Tree) {
	if cache.host == nil {
		cache.host = make([]native.Layer, m.config.layers)
	}
	for node := len(cache.ids); node < len(tree.Tokens); {
		start := at % tileSize
		n := min(len(tree.Tokens)-node, tileSize-start)
		e.runs[at/tileSize] = append(e.runs[at/tileSize], hostRun{cache, tree, node, start, start + n})
		node, at = node+n, at+n
	}
}

func (e *onHost) attend(p *Pass, l int, layer []activations, i int) {
	p.checkContext()
	m, t, heads := p.model, &layer[i], p.model.config.nativeHeads()
	t.attended = m.blankLike(t.q)
	k, v, floats := m.device.View(t.k), m.device.View(t.v), heads.KV*heads.Dim
	tile := native.Queries{Q: m.device.View(t.q), Attended: m.device.View(t.attended), LogSum: make([]float32, m.tileSize*heads.Query)}
	queries := make([]native.Queries, len(e.runs[i]))
	for j, r := range e.runs[i] {
		own := &r.cache.host[l]
		own.Write(heads, r.node, k[r.start*floats:r.end*floats], v[r.start*floats:r.end*floats])
		tile.Keys, tile.Node = own.Keys(heads, m.config.nativeMask(l, r.tree)), r.node-r.start
		queries[j] = tile.Slice(r.start, r.end)
	}
	native.Attend(queries...)
}

func (e *onHost) free() {}
