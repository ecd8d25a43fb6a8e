package model

import (
	"math/bits"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// This file continues caches on a GPU. Each lane of a tile belongs to one cache, and gathers its keys from the [pool] by a table of
// that cache's nodes. So one execution serves all the caches, however long they are, and it takes several layers.

// mostFused is the most layers in one kernel. More would save little of a token's time, and lengthen every compilation.
const mostFused = 8

// fusedLayers divides the layers, so that one compilation serves them all.
func (c Config) fusedLayers() int {
	n := mostFused
	for c.layers%n != 0 {
		n--
	}
	return n
}

// lanesFor rounds a number of tokens up to one of a few sizes, each of which is compiled apart.
func lanesFor(n int) int {
	if n <= 8 {
		return 8
	}
	return max(32, powerOfTwo(n))
}

// tileOnDevice chooses the size of the tiles in which so many caches read so many tokens, and the rows of a lane.
// A lane gathers its keys once for all its rows, which pays for its padding from about three tokens a cache.
func (m *Model) tileOnDevice(caches, tokens int) (size, rows int) {
	if tokens <= max(3*caches, m.tileSize/32) {
		return min(lanesFor(tokens), m.tileSize), 1
	}
	return m.tileSize, max(m.tileSize/16, 4)
}

// The columns of a table of queries.
const (
	queryNumber = iota
	queryPosition
	queryTable // the row at which its cache begins in the table of nodes
	querySlot  // to which its key and value go; -1 for padding
	queryColumns
)

// extendOnDevice runs the layers over a pass's tiles, and returns the last one's output. The pool must be locked.
func (m *Model) extendOnDevice(p *Pass, caches []*Cache, trees []*data.Tree, byTile [][]stretch, rows int) []device.Array {
	wanted := 0
	for i, c := range caches {
		c.lease.shorten(len(c.ids))
		wanted += len(trees[i].Tokens) - len(c.ids)
	}
	slots := m.takeSlots(wanted)
	for i, c := range caches {
		n := len(trees[i].Tokens) - len(c.ids)
		c.lease.slots, slots = append(c.lease.slots, slots[:n]...), slots[n:]
	}

	x, fused := p.embed(), m.config.fusedLayers()
	for i, stretches := range byTile {
		queries := m.uploadStretches(stretches, p.model.tileSize, rows)
		for first := 0; first < m.config.layers; first += fused {
			p.checkContext()
			m.pool.change(func() { device.Replace(m.runFused(p, first, i, rows, x[i], queries), &x[i]) })
		}
		device.Free(queries)
	}
	return x
}

// uploadStretches gives a tile's table of queries, and hands the pool the table of the nodes that they may see.
func (m *Model) uploadStretches(stretches []stretch, size, rows int) device.Array {
	const columns = slotColumn + 1
	count := 0
	for _, s := range stretches {
		count += s.node + s.end - s.start
	}
	sent := max(m.tileSize, powerOfTwo(count))
	m.pool.table = slices.Grow(m.pool.table, sent*columns)
	table, asking := m.pool.table, slices.Repeat([]int32{0, 0, 0, -1}, size)
	for _, s := range stretches {
		last := s.node + s.end - s.start - 1
		for at := s.start; at < roundUp(s.end, rows); at++ { // a lane's padding repeats its last query
			node, row := min(s.node+at-s.start, last), asking[at*queryColumns:]
			row[queryNumber], row[queryPosition], row[queryTable] = int32(node), s.tree.Positions[node], int32(len(table)/columns)
			if at < s.end {
				row[querySlot] = s.cache.lease.slots[node]
			}
		}
		for node, slot := range s.cache.lease.slots[:last+1] {
			table = append(appendNode(table, s.tree, node), slot)
		}
	}
	m.pool.change(func() { m.setNodes(device.Upload(m.device, table[:sent*columns], sent, columns)) })
	return device.Upload(m.device, asking, size, queryColumns)
}

// setNodes puts rows at the start of the pool's table of nodes, and frees them.
// The table has a size that few jobs pass, so that the layers aren't compiled again as the contexts grow.
func (m *Model) setNodes(rows device.Array) {
	defer device.Free(rows)
	p, n := m.pool, rows.Shape().Dim(0)
	if p.nodes == nil || p.nodes.Shape().Dim(0) < n {
		room := max(n, 1<<20)
		device.Replace(m.run("new nodes", func(in []*Node) []*Node { return []*Node{padRows(in[0], room)} }, rows), &p.nodes)
		return
	}
	p.nodes = m.device.Update("set nodes", func(in []*Node) []*Node {
		return []*Node{DynamicUpdateSlice(in[0], in[1], atTile(in[0], Const(in[0].Graph(), int32(0))))}
	}, 1, p.nodes, rows)[0]
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// powerOfTwo rounds n up to one, so that few sizes are compiled.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// fusedKey is everything, shapes aside, that the graph of some fused layers depends on.
type fusedKey struct {
	rows, block int
	layers      [mostFused]stageKey
	windows     [mostFused]int32
}

// runFused runs the layers from first on over tile i, writes its keys and values to the pool, and returns the output.
func (m *Model) runFused(p *Pass, first, i, rows int, x, queries device.Array) []device.Array {
	n := m.config.fusedLayers()
	key, bound := fusedKey{rows: rows, block: m.tileSize / 2}, make([]binding, n)
	inputs := slices.Concat(m.pool.layers[first:first+n], []device.Array{x, queries, m.pool.nodes})
	for j := range bound {
		bound[j] = m.bind(m.layer, layerPrefix(first+j), false)
		key.layers[j], key.windows[j] = m.stageKey("fused", bound[j], nil), m.config.lookBack(first+j)
		rope := p.tiles[i].angles(m.config, first+j)
		inputs = append(append(inputs, rope.cos, rope.sin), bound[j].arrays...)
	}
	out := m.device.Update(key, func(in []*Node) []*Node {
		pools, x, queries, nodes, in := slices.Clone(in[:n]), in[n], in[n+1], in[n+2], in[n+3:]
		for j := range bound {
			b := m.builder(bound[j], in[2:], nil)
			own := m.project.build(b, []*Node{x, in[0], in[1]})
			both := Reshape(Concatenate(own[1:], 1), x.Shape().Dim(0), -1)
			pools[j] = device.SetRows(pools[j], column(queries, querySlot), ConvertDType(both, m.operandType()))
			attended := m.attendInPool(own[0], Reshape(queries, -1, rows, queryColumns), nodes, pools[j], key.windows[j], key.block)
			x, in = m.mix.build(b, []*Node{x, attended})[0], in[2+len(bound[j].arrays):]
		}
		return append(pools, x)
	}, n, inputs...)
	copy(m.pool.layers[first:], out[:n])
	return out[n:]
}

// attendInPool gives what q [tokens, heads, headDim] attends to. asking is the table of queries, [lanes, rows, columns].
// A lane's blocks don't depend on the other lanes, and one in which it sees nothing changes no bit, so a batch doesn't change its sums.
func (a arithmetic) attendInPool(q, asking, nodes, pool *Node, window int32, block int) *Node {
	c, g, lanes := a.config, q.Graph(), asking.Shape().Dim(0)
	own := queries{c.byHead(q, lanes, c.heads), column(asking, queryNumber), column(asking, queryPosition), Const(g, window)}
	table, last := ReduceAndKeep(column(asking, queryTable), ReduceMax, 1), ReduceAndKeep(own.numbers, ReduceMax, 1)
	// No node's position exceeds its number, so those before first are outside every window.
	first := MaxScalar(OnePlus(Sub(ReduceAndKeep(own.positions, ReduceMin, 1), own.window)), 0)
	blocks := OnePlus(Div(ReduceAllMax(Sub(last, first)), ConstAs(last, block)))

	attended, _ := a.attendTo(own, blocks, func(i *Node) keyBlock {
		numbers := Add(Add(first, MulScalar(i, block)), counting(g, lanes, block))
		these := Gather(nodes, InsertAxes(Add(table, Min(numbers, last)), -1))
		both := Split(Gather(pool, InsertAxes(column(these, slotColumn), -1)), 2, 2)
		return keyBlock{c.byHead(both[0], lanes, c.kvHeads), c.byHead(both[1], lanes, c.kvHeads), numbers, these}
	})
	return c.byToken(attended, c.heads)
}
