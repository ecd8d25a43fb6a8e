package model

import (
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/internal/compute/device"
)

// watchSteps is how many steps one kernel call measures.
const watchSteps = 16

// watch is a group of steps with queries in one tile.
type watch struct {
	tile    int
	steps   []watched
	queries device.Array // [watchSteps, tileSize]
}

// watched is one step's share of a watch.
type watched struct {
	measuredStep
	shares []float32 // of the tile's nodes in its mean
}

// watch groups the steps by the tiles that hold their queries.
func (tilesOnDevice) watch(p *Pass) (measure func(int, []activations), free func()) {
	size := p.model.tileSize
	byTile := make([][]watched, len(p.tiles))
	for _, step := range p.measuredSteps() {
		tile, queries := -1, []float32(nil)
		for _, node := range step.queries {
			if int(node)/size != tile {
				tile, queries = int(node)/size, make([]float32, size)
				byTile[tile] = append(byTile[tile], watched{step, queries})
			}
			queries[int(node)%size] = 1 / float32(len(step.queries))
		}
	}
	var watches []watch
	for tile, list := range byTile {
		for group := range slices.Chunk(list, watchSteps) {
			queries := make([]float32, watchSteps*size)
			for row, s := range group {
				copy(queries[row*size:], s.shares)
			}
			watches = append(watches, watch{tile, group, device.Upload(p.model.device, queries, watchSteps, size)})
		}
	}
	measure = func(l int, layer []activations) {
		for _, w := range watches {
			p.measure(w, l, layer)
		}
	}
	return measure, func() {
		for _, w := range watches {
			device.Free(w.queries)
		}
	}
}

// columns lays out the steps' columns for the kernel: [watchSteps, tileSize] for each tile that the watch sees.
// They are laid out anew for each layer, since those of all watches together grow with the square of the length.
func (p *Pass) columns(w watch) (byTile [][]int32, keys []attention.Keys) {
	size := p.model.tileSize
	byTile = make([][]int32, len(p.tiles))
	for _, j := range p.tiles[w.tile].sees {
		byTile[j] = slices.Repeat([]int32{-1}, watchSteps*size)
	}
	for row, s := range w.steps {
		keys = append(keys, attention.KeysOf(s.sequence, s.step))
		for at, column := range keys[row].Columns {
			if node := int(s.path[at]); byTile[node/size] != nil {
				byTile[node/size][row*size+node%size] = column
			}
		}
	}
	return byTile, keys
}

// measure adds what the watched steps attend to in layer l.
func (p *Pass) measure(w watch, l int, layer []activations) {
	m, c := p.model, p.model.config
	byTile, keys := p.columns(w)
	for _, j := range p.tiles[w.tile].sees {
		p.checkContext()
		columns := device.Upload(m.device, byTile[j], watchSteps, m.tileSize)
		out := m.runPair("mass", m.massKernel, p.pair(layer, w.tile, j), layer[w.tile].logSum, w.queries, columns)
		values := device.Download[float32](m.device, out[0])
		for row, s := range w.steps {
			for head := range c.heads {
				s.mass[l][head].AddMass(keys[row], values[(row*c.heads+head)*attention.Columns:][:attention.Columns])
			}
		}
		if p.ByNode != nil {
			nodes := p.ByNode[j*m.tileSize:]
			for at, value := range device.Download[float32](m.device, out[1])[:min(m.tileSize, len(nodes))] {
				nodes[at] += float64(value) / float64(c.layers*c.heads)
			}
		}
		device.Free(columns, out[0], out[1])
	}
}

// massKernel returns the mass [watchSteps, heads, attention.Columns], and each key's sum over steps and heads.
func (a arithmetic) massKernel(logits, _ *Node, in []*Node) []*Node {
	logSum, queries, columns := in[0], in[1], in[2]
	probs := Reshape(Exp(Sub(logits, logSum)), a.config.heads, -1, logits.Shape().Dim(2))
	return []*Node{attention.Mass(probs, queries, columns, attention.Columns), ReduceSum(Einsum("sq,hqk->shk", queries, probs), 0, 1)}
}
