package model

import (
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/internal/compute/device"
)

// stepsPerCall is how many steps one kernel call measures.
const stepsPerCall = 16

// stepGroup is a group of steps with queries in one tile.
type stepGroup struct {
	tile    int
	steps   []tileStep
	queries device.Array // [stepsPerCall, tileSize]
}

// tileStep is one step's share of a stepGroup.
type tileStep struct {
	measuredStep
	shares []float32 // of the tile's nodes in its mean
}

type stepGroups []stepGroup

func (groups stepGroups) free() {
	for _, g := range groups {
		device.Free(g.queries)
	}
}

// stepGroups groups the steps by the tiles that hold their queries.
func (p *Pass) stepGroups() (groups stepGroups) {
	size := p.model.tileSize
	byTile := make([][]tileStep, len(p.tiles))
	for _, step := range p.measuredSteps() {
		tile, queries := -1, []float32(nil)
		for _, node := range step.queries {
			if int(node)/size != tile {
				tile, queries = int(node)/size, make([]float32, size)
				byTile[tile] = append(byTile[tile], tileStep{step, queries})
			}
			queries[int(node)%size] = 1 / float32(len(step.queries))
		}
	}
	for tile, list := range byTile {
		for group := range slices.Chunk(list, stepsPerCall) {
			queries := make([]float32, stepsPerCall*size)
			for row, s := range group {
				copy(queries[row*size:], s.shares)
			}
			groups = append(groups, stepGroup{tile, group, device.Upload(p.model.device, queries, stepsPerCall, size)})
		}
	}
	return groups
}

// measureOnDevice adds layer l's attention to the pass's masses.
func (p *Pass) measureOnDevice(groups stepGroups, l int, layer []activations) {
	for _, g := range groups {
		p.measure(g, l, layer)
	}
}

// columns lays out the steps' columns for the kernel: [stepsPerCall, tileSize] for each tile that the group sees.
// They are laid out anew for each layer, since those of all groups together grow with the square of the length.
func (p *Pass) columns(g stepGroup) (byTile [][]int32, keys []attention.Keys) {
	size := p.model.tileSize
	byTile = make([][]int32, len(p.tiles))
	for _, j := range p.tiles[g.tile].sees {
		byTile[j] = slices.Repeat([]int32{-1}, stepsPerCall*size)
	}
	for row, s := range g.steps {
		keys = append(keys, attention.KeysOf(s.sequence, s.step))
		for at, column := range keys[row].Columns {
			if node := int(s.path[at]); byTile[node/size] != nil {
				byTile[node/size][row*size+node%size] = column
			}
		}
	}
	return byTile, keys
}

// measure adds what the group's steps attend to in layer l.
func (p *Pass) measure(g stepGroup, l int, layer []activations) {
	m, c := p.model, p.model.config
	byTile, keys := p.columns(g)
	for _, j := range p.seen(l, g.tile) {
		p.checkContext()
		columns := device.Upload(m.device, byTile[j], stepsPerCall, m.tileSize)
		plan, t := p.uploadPlan(l, g.tile, j), layer[g.tile]
		out := m.run("mass", m.massKernel, plan, p.nodes, layer[len(layer)-1].keys, t.q, t.logSum, g.queries, columns)
		values := device.Download[float32](m.device, out[0])
		for row, s := range g.steps {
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
		device.Free(plan, columns, out[0], out[1])
	}
}

// massKernel returns the mass [stepsPerCall, heads, attention.Columns], and each key's sum over steps and heads.
func (a arithmetic) massKernel(in []*Node) []*Node {
	tree, q, logSum, queries, columns := treeView{in[0], in[1], in[2]}, in[3], in[4], in[5], in[6]
	logits := a.logits(tree.queries(q), tree.block(column(tree.plan, planSeen)))
	probs := Reshape(Exp(Sub(logits, logSum)), a.config.heads, -1, logits.Shape().Dim(2))
	return []*Node{attention.Mass(probs, queries, columns, attention.Columns), ReduceSum(Einsum("sq,hqk->shk", queries, probs), 0, 1)}
}
