package model

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/gomlx/gomlx/backends"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// A pool holds the keys and values of all of a model's caches on a GPU. Each token has a slot, which is a row in each layer's array,
// and a kernel writes the new rows in place. A slot in use never changes, so caches that have read the same tokens hold the same ones.
// The pool grows as needed, and gives its memory back with the last cache.
type pool struct {
	sync.Mutex
	layers  []device.Array // each [slots, 2*kvHeads*headDim]
	holders []int32        // by slot, how many caches have it
	free    []int32
	era     int // how often it has been emptied

	// The table of nodes for the tile in hand, on the host and on the device. With long contexts it is megabytes, so its memory is kept.
	table []int32
	nodes device.Array
}

// A lease is a cache's slots, one for each token. It is void once the pool has been emptied.
type lease struct {
	pool  *pool
	era   int
	slots []int32
}

func (l lease) void() bool { return l.pool == nil || l.era != l.pool.era }

// shorten gives back all but the first n slots. The pool must be locked.
func (l *lease) shorten(n int) {
	for _, slot := range l.slots[n:] {
		if l.pool.holders[slot]--; l.pool.holders[slot] == 0 {
			l.pool.free = append(l.pool.free, slot)
		}
	}
	l.slots = l.slots[:n]
}

// locked calls do with the pool locked, unless the lease is void.
func (l lease) locked(do func()) {
	if l.pool == nil {
		return
	}
	l.pool.Lock()
	defer l.pool.Unlock()
	if !l.void() {
		do()
	}
}

func (l lease) release() {
	l.locked(func() {
		if l.shorten(0); len(l.pool.free) == len(l.pool.holders) {
			l.pool.empty()
		}
	})
}

// share returns a second lease on the same slots.
func (l lease) share() lease {
	l.slots = slices.Clone(l.slots)
	l.locked(func() {
		for _, slot := range l.slots {
			l.pool.holders[slot]++
		}
	})
	return l
}

func (p *pool) empty() {
	device.Free(append(p.layers, p.nodes)...)
	p.layers, p.holders, p.free, p.nodes, p.era = nil, nil, nil, nil, p.era+1
}

// change calls what replaces the pool's arrays. If that fails some may be gone, so the pool is emptied, and its caches start again.
func (p *pool) change(do func()) {
	done := false
	defer func() {
		if !done {
			p.empty()
		}
	}()
	do()
	done = true
}

// poolSlots is the size of a pool for so many tokens: 8, 12, 16, 24, 32 and so on tiles. The layers take seconds to compile for each size,
// so it passes over the sizes that save little memory. The limit of 128 tiles keeps a tiny model's pool small.
func (m *Model) poolSlots(tokens int) int {
	tiles := max((tokens+m.tileSize-1)/m.tileSize, 8, min(m.smallPool/(m.tileSize*m.cachedBytes()), 128))
	step := 1 << (bits.Len(uint(tiles)) - 2)
	return roundUp(tiles, step) * m.tileSize
}

// takeSlots gives n slots, each with one holder. The pool must be locked.
func (m *Model) takeSlots(n int) []int32 {
	p := m.pool
	if n > len(p.free) {
		p.change(func() { m.growPool(m.poolSlots(len(p.holders) - len(p.free) + n)) })
	}
	slots := slices.Clone(p.free[len(p.free)-n:])
	p.free = p.free[:len(p.free)-n]
	for _, slot := range slots {
		p.holders[slot] = 1
	}
	return slots
}

// growPool goes a layer at a time, so that only one is held twice.
func (m *Model) growPool(size int) {
	p := m.pool
	row := m.device.Zeros(1, 2*m.config.kvHeads*m.config.headDim)
	defer device.Free(row)
	if p.layers == nil {
		p.layers = make([]device.Array, m.config.layers)
	}
	for l, old := range p.layers {
		device.Replace(m.run(fmt.Sprint("pool of ", size), func(in []*Node) []*Node {
			return []*Node{padRows(ConvertDType(in[0], m.operandType()), size)}
		}, cmp.Or(old, row)), &p.layers[l])
	}
	for slot := len(p.holders); slot < size; slot++ {
		p.holders, p.free = append(p.holders, 0), append(p.free, int32(slot))
	}
}

// padRows fills a matrix up with zeros.
func padRows(x *Node, rows int) *Node {
	return Pad(x, ScalarZero(x.Graph(), x.DType()), backends.PadAxis{End: rows - x.Shape().Dim(0)})
}
