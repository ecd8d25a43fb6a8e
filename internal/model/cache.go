package model

import (
	"context"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/native"
)

// smallTiles are for the few tokens of a decoding step, where a whole tile would be mostly padding.
var smallTiles = []int{128, 32}

// Cache holds the keys and values of the tokens that an episode has read. Each use keeps the longest prefix that it
// shares with the new prompt, bias included, so a caller need only pass whole prompts. The zero value is empty.
// A cache belongs to one model, and is stale once the weights change.
type Cache struct {
	ids  []int32
	bias []float32 // under which each was read

	host  []native.Layer // on a CPU, by layer
	pages [][]*page      // on a GPU, by page and layer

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
	for _, layers := range c.pages {
		for _, p := range layers {
			p.release()
		}
	}
	*c = Cache{contrasts: c.contrasts}
}

// copyFrom makes the cache hold what another does.
func (c *Cache) copyFrom(other *Cache) {
	c.release()
	c.ids, c.bias = slices.Clone(other.ids), slices.Clone(other.bias)
	for l := range other.host {
		c.host = append(c.host, other.host[l].Share())
	}
	for _, layers := range other.pages {
		c.pages = append(c.pages, slices.Clone(layers))
		for _, p := range layers {
			if p != nil {
				p.holders++
			}
		}
	}
}

// keepShared cuts the cache to what it shares with a tree's first nodes, and returns how many tokens are left.
func (c *Cache) keepShared(tree *data.Tree, nodes int) (n int) {
	for n < min(nodes, len(c.ids)) && c.ids[n] == tree.Tokens[n] && c.bias[n] == tree.Bias[n] {
		n++
	}
	c.ids, c.bias = c.ids[:n], c.bias[:n]
	return n
}

// cachedAttention continues several caches at once. Their new tokens lie side by side in tiles for
// the stages that treat each token alone, and attend each within its own cache.
type cachedAttention interface {
	// layOut takes note of the nodes of a tree that its cache lacks, which lie in the tiles from place at on.
	layOut(m *Model, tileSize, at int, cache *Cache, tree *data.Tree)
	// Its attend first adds the tile's keys and values to their caches.
	attender
	free()
}

// extend reads each tree, all of whose targets follow one prompt, after what its cache already holds of that prompt.
// It returns an open pass whose targets are all the trees', in order, and the last layer's output.
func (m *Model) extend(ctx context.Context, caches []*Cache, trees []*data.Tree) (*Pass, []device.Array) {
	fresh, held := &data.Tree{}, make([]int, len(trees))
	for i, tree := range trees {
		// The prompt's last token is read again even if it is held, since its output is wanted.
		held[i] = caches[i].keepShared(tree, int(tree.Targets[0].Node))
		for _, target := range tree.Targets {
			target.Node += int32(len(fresh.Tokens) - held[i])
			fresh.Targets = append(fresh.Targets, target)
		}
		fresh.Tokens = append(fresh.Tokens, tree.Tokens[held[i]:]...)
		fresh.Positions = append(fresh.Positions, tree.Positions[held[i]:]...)
	}
	// What these tokens see is said by their own trees.
	fresh.End, fresh.Bias = make([]int32, len(fresh.Tokens)), make([]float32, len(fresh.Tokens))

	sized := *m
	sized.Reach = nil // decoding reads every weight for each token, so it keeps its copies of them all
	for _, size := range smallTiles {
		if len(fresh.Tokens) <= size {
			sized.tileSize = min(size, m.tileSize)
		}
	}
	p := &Pass{ctx: ctx, model: &sized, tree: fresh, tiles: sized.cut(fresh)}
	var e cachedAttention = &onHost{runs: make([][]hostRun, len(p.tiles))}
	if m.gpu {
		e = &onDevice{blocks: make([][]block, len(p.tiles))}
	}
	p.attender = e
	at := 0
	for i, tree := range trees {
		e.layOut(m, sized.tileSize, at, caches[i], tree)
		at += len(tree.Tokens) - held[i]
	}
	defer e.free()

	x := p.runLayers(Want{})
	for i, tree := range trees { // the first branch lies where a plain sequence would, so it can be kept too
		for node := held[i]; node < len(tree.Tokens) && int(tree.Positions[node]) == node; node++ {
			caches[i].ids, caches[i].bias = append(caches[i].ids, tree.Tokens[node]), append(caches[i].bias, tree.Bias[node])
		}
	}
	return p, x
}
