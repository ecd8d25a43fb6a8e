package model

import (
	"context"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/native"
)

// smallTiles are for the few tokens of a decoding step, where a whole tile would be mostly padding.
var smallTiles = []int{128, 32, 8}

// Cache holds the keys and values of the tokens that an episode has read. Each use keeps the longest prefix that it
// shares with the new prompt, bias included, so a caller need only pass whole prompts. The zero value is empty.
// A cache belongs to one model, and is stale once the weights change.
type Cache struct {
	ids  []int32
	bias []float32 // under which each was read

	host  []native.Layer // on a CPU, by layer
	lease lease          // on a GPU

	contrasts []*Cache // of a guided request
}

// Free empties the cache, and releases its memory.
func (c *Cache) Free() {
	for _, contrast := range c.contrasts {
		contrast.Free()
	}
	c.release()
}

// release empties the cache, but not those of its contrasts.
func (c *Cache) release() {
	for l := range c.host {
		c.host[l].Free()
	}
	c.lease.release()
	*c = Cache{contrasts: c.contrasts}
}

// copyFrom makes the cache hold what another does.
func (c *Cache) copyFrom(other *Cache) {
	c.release()
	c.ids, c.bias = slices.Clone(other.ids), slices.Clone(other.bias)
	for l := range other.host {
		c.host = append(c.host, other.host[l].Share())
	}
	c.lease = other.lease.share()
}

// keepShared cuts the cache to what it shares with a tree's first nodes, and returns how many tokens are left.
func (c *Cache) keepShared(tree *data.Tree, nodes int) (n int) {
	for n < min(nodes, len(c.ids)) && c.ids[n] == tree.Tokens[n] && c.bias[n] == tree.Bias[n] {
		n++
	}
	c.ids, c.bias = c.ids[:n], c.bias[:n]
	return n
}

// A stretch is those of one cache's new nodes that lie in one tile, from place start up to end.
type stretch struct {
	cache            *Cache
	tree             *data.Tree
	node, start, end int
}

// extend reads each tree, all of whose targets follow one prompt, after what its cache already holds of that prompt.
// The new tokens lie side by side in tiles, and attend each within its own cache.
// It returns an open pass whose targets are all the trees', in order, and the last layer's output.
func (m *Model) extend(ctx context.Context, caches []*Cache, trees []*data.Tree) (*Pass, []device.Array) {
	if m.gpu {
		m.pool.Lock()
		defer m.pool.Unlock()
	}
	held, tokens := make([]int, len(trees)), 0
	for i, c := range caches {
		if m.gpu && c.lease.void() {
			c.ids, c.bias, c.lease = nil, nil, lease{pool: m.pool, era: m.pool.era}
		}
		// The prompt's last token is read again even if it is held, since its output is wanted.
		held[i] = c.keepShared(trees[i], int(trees[i].Targets[0].Node))
		tokens += len(trees[i].Tokens) - held[i]
	}
	sized, rows := *m, 1
	sized.Reach = nil // decoding reads every weight for each token, so it keeps its copies of them all
	for _, size := range smallTiles {
		if tokens <= size {
			sized.tileSize = min(size, m.tileSize)
		}
	}
	if m.gpu {
		sized.tileSize, rows = m.tileOnDevice(len(caches), tokens)
	}

	fresh := &data.Tree{}
	var byTile [][]stretch
	for i, tree := range trees {
		for _, target := range tree.Targets {
			target.Node += int32(len(fresh.Tokens) - held[i])
			fresh.Targets = append(fresh.Targets, target)
		}
		for node, at := held[i], len(fresh.Tokens); node < len(tree.Tokens); {
			start := at % sized.tileSize
			n := min(len(tree.Tokens)-node, sized.tileSize-start)
			if start == 0 {
				byTile = append(byTile, nil)
			}
			byTile[len(byTile)-1] = append(byTile[len(byTile)-1], stretch{caches[i], tree, node, start, start + n})
			node, at = node+n, at+n
		}
		n := len(tree.Tokens) - held[i]
		padding := make([]int32, roundUp(n, rows)-n) // so that the next cache begins a lane
		fresh.Tokens = append(append(fresh.Tokens, tree.Tokens[held[i]:]...), padding...)
		fresh.Positions = append(append(fresh.Positions, tree.Positions[held[i]:]...), padding...)
	}
	// What these tokens see is said by their own trees.
	fresh.End, fresh.Bias = make([]int32, len(fresh.Tokens)), make([]float32, len(fresh.Tokens))

	p := &Pass{ctx: ctx, model: &sized, tree: fresh, tiles: sized.cut(fresh), attender: onHost(byTile)}
	var x []device.Array
	if m.gpu {
		x = m.extendOnDevice(p, caches, trees, byTile, rows)
	} else {
		x = p.runLayers(Want{})
	}
	for i, tree := range trees { // the first branch lies where a plain sequence would, so it can be kept too
		for node := held[i]; node < len(tree.Tokens) && int(tree.Positions[node]) == node; node++ {
			caches[i].ids, caches[i].bias = append(caches[i].ids, tree.Tokens[node]), append(caches[i].bias, tree.Bias[node])
		}
	}
	return p, x
}
