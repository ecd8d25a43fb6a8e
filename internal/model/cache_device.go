package model

import (
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

const (
	blockRows = 32 // how many of one episode's queries attend together
	fewPages  = 4  // the most that one kernel attends to; each number of them is compiled apart
)

// XLA updates nothing in place, so keys and values lie in pages, and only those with new tokens are rewritten.
// A page never changes, so caches that have read the same tokens hold the same one.
type page struct {
	k, v    device.Array
	holders int
}

func (p *page) release() {
	if p == nil {
		return
	}
	if p.holders--; p.holders == 0 {
		device.Free(p.k, p.v)
	}
}

// onDevice is the [cachedAttention] for a GPU.
type onDevice struct {
	blocks [][]block      // by tile
	arrays []device.Array // all that the blocks hold
}

// block is a run of one cache's new nodes that lies in one tile and in one page.
type block struct {
	cache          *Cache
	page           int
	keys           []keyMask    // for the pages up to its own
	nodes          device.Array // [2, rows]
	take, put, add device.Array // the places for a splice from tile to block, from block to tile, and from tile to page
}

func (e *onDevice) free() { device.Free(e.arrays...) }

func (e *onDevice) layOut(m *Model, tileSize, at int, cache *Cache, tree *data.Tree) {
	upload := func(values []int32) device.Array {
		e.arrays = append(e.arrays, device.Upload(m.device, values, len(values)))
		return e.arrays[len(e.arrays)-1]
	}
	pageSize := m.tileSize
	var keys []keyMask
	for start := 0; start < len(tree.Tokens); start += pageSize {
		ends := make([]int32, pageSize) // 0 hides whatever an earlier use left beyond the tree
		copy(ends, tree.End[start:])
		mask := m.keyMask(tree, start, ends)
		keys, e.arrays = append(keys, mask), append(e.arrays, mask.nodes, mask.ends, mask.bias)
		if len(cache.pages) < len(keys) {
			cache.pages = append(cache.pages, make([]*page, m.config.layers))
		}
	}

	rows := blockRows
	if len(tree.Tokens)-len(cache.ids) == 1 {
		rows = 1
	}
	for node := len(cache.ids); node < len(tree.Tokens); {
		inTile, inPage := at%tileSize, node%pageSize
		n := min(rows, len(tree.Tokens)-node, tileSize-inTile, pageSize-inPage)
		nodes := m.uploadNodes(tree, node, rows)
		e.arrays = append(e.arrays, nodes)
		e.blocks[at/tileSize] = append(e.blocks[at/tileSize], block{
			cache: cache, page: node / pageSize, keys: keys[:node/pageSize+1],
			nodes: nodes,
			take:  upload(places(rows, 0, n, inTile)),
			put:   upload(places(tileSize, inTile, n, 0)),
			add:   upload(places(pageSize, inPage, n, inTile)),
		})
		node, at = node+n, at+n
	}
}

// places makes a list of -1s in which the n from index start on count up from first.
func places(size, start, n, first int) []int32 {
	list := slices.Repeat([]int32{-1}, size)
	for i := range n {
		list[start+i] = int32(first + i)
	}
	return list
}

func (e *onDevice) attend(p *Pass, l int, layer []activations, i int) {
	m, t := p.model, &layer[i]
	t.attended = m.zerosLike(t.q)
	for _, b := range e.blocks[i] {
		p.checkContext()
		old := b.cache.pages[b.page][l]
		if old == nil {
			dims := []int{m.config.kvHeads, m.config.headDim, b.add.Size()}
			old = &page{m.device.Zeros(dims...), m.device.Zeros(dims...), 1}
		}
		if len(b.keys) <= fewPages && !slices.ContainsFunc(b.keys, func(k keyMask) bool { return k.bias != nil }) {
			b.attendAtOnce(m, l, old, t)
		} else {
			b.attendByPage(m, l, old, t)
		}
		old.release()
	}
}

// attendByPage replaces the block's old page of layer l, and sets what the block's queries attend to.
func (b block) attendByPage(m *Model, l int, old *page, t *activations) {
	out := m.run("open block", m.openBlockKernel, old.k, old.v, t.q, t.k, t.v, b.add, b.take)
	q := out[2]
	b.cache.pages[b.page][l] = &page{out[0], out[1], 1}

	attended, logSum := m.emptySoftmax(q)
	for n, keys := range b.keys {
		page := b.cache.pages[n][l]
		both := pair{q, page.k, b.nodes, keys, m.config.windowOf(l)}
		device.Replace(m.runPair("attend", m.attendKernel, both, page.v, attended, logSum), &attended, &logSum)
	}
	device.Replace(m.run("close block", m.closeBlockKernel, t.attended, attended, b.put), &t.attended)
	device.Free(q, attended, logSum)
}

// attendAtOnce is attendByPage in one kernel, since over a few pages the calls cost more than the arithmetic.
func (b block) attendAtOnce(m *Model, l int, old *page, t *activations) {
	inputs := []device.Array{t.q, t.k, t.v, b.add, b.take, b.nodes, t.attended, b.put}
	for n, keys := range b.keys {
		page := b.cache.pages[n][l]
		if n == b.page {
			page = old
		}
		inputs = append(inputs, page.k, page.v, keys.nodes, keys.ends)
	}
	window := m.config.windowOf(l)
	out := m.run(windowed("whole block", window), func(in []*Node) []*Node {
		queries, tile, put, pages := in[5], in[6], in[7], slices.Collect(slices.Chunk(slices.Clone(in[8:]), 4))
		own := pages[len(pages)-1]
		opened := m.openBlockKernel(slices.Concat(own[:2], in[:5]))
		own[0], own[1] = opened[0], opened[1]
		q, softmax := opened[2], emptySoftmaxKernel(opened[2:])
		for _, page := range pages {
			logits := m.maskedLogits(q, page[0], queries, page[2], page[3], window)
			softmax = m.attendKernel(logits, nil, []*Node{page[1], softmax[0], softmax[1]})
		}
		return []*Node{own[0], own[1], m.closeBlockKernel([]*Node{tile, softmax[0], put})[0]}
	}, inputs...)
	b.cache.pages[b.page][l] = &page{out[0], out[1], 1}
	device.Replace(out[2:], &t.attended)
}

// openBlockKernel returns the page's keys and values with the block's added, and the block's queries.
func (a arithmetic) openBlockKernel(in []*Node) []*Node {
	pageK, pageV, q, k, v, add, take := in[0], in[1], in[2], in[3], in[4], in[5], in[6]
	c := a.config
	q = gatherAxis(Reshape(q, c.heads, -1, c.headDim), take, 1)
	return []*Node{splice(pageK, k, add, 2), splice(pageV, v, add, 2), Reshape(q, c.kvHeads, -1, c.headDim)}
}

func (a arithmetic) closeBlockKernel(in []*Node) []*Node {
	byHead := func(x *Node) *Node { return Reshape(x, a.config.heads, -1, a.config.headDim) }
	return []*Node{ReshapeWithShape(splice(byHead(in[0]), byHead(in[1]), in[2], 1), in[0].Shape())}
}

// gatherAxis picks x's slices along an axis. A place of -1 gives the first.
func gatherAxis(x, places *Node, axis int) *Node {
	return Transpose(Gather(Transpose(x, 0, axis), InsertAxes(places, -1)), 0, axis)
}

// splice replaces each slice of into, along an axis, by from's at the given place, unless that is -1.
func splice(into, from, places *Node, axis int) *Node {
	dims := slices.Repeat([]int{1}, into.Rank())
	dims[axis] = -1
	replaced := BroadcastToDims(Reshape(IsNonNegative(places), dims...), into.Shape().Dimensions...)
	return Where(replaced, gatherAxis(from, places, axis), into)
}
