package serve

import (
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model"
)

// A text is tokens that the model reads through a cache.
type text struct {
	ids   []int32
	bias  data.Bias
	cache *model.Cache // nil until one is lent
	read  int          // of ids
}

// caches keeps the keys and values of the latest prompts, so that a conversation's next turn costs only its new tokens.
type caches struct {
	limit int
	kept  []*keptCache // the least recently used first
}

type keptCache struct {
	*model.Cache
	prompt int // how many tokens it was last lent for
	lent   bool
}

// lend gives a text the cache that holds most of it. If the text does not continue that cache's prompt, it is another conversation
// with the same opening, such as a system prompt and its tools, and gets a fork, so that neither costs the other its history.
func (c *caches) lend(t *text) {
	best := &keptCache{Cache: &model.Cache{}, lent: true}
	for _, k := range c.kept {
		if held := k.Holds(t.ids, t.bias); held > 0 && held >= t.read {
			best, t.read = k, held
		}
	}
	if best.lent || t.read < min(best.prompt, len(t.ids)-1) {
		best = &keptCache{Cache: best.Fork()}
		c.kept = append(c.kept, best)
	}
	best.prompt, best.lent, t.cache = len(t.ids), true, best.Cache

	if oldest := slices.IndexFunc(c.kept, func(k *keptCache) bool { return !k.lent }); oldest >= 0 && len(c.kept) > c.limit {
		c.kept[oldest].Free()
		c.kept = slices.Delete(c.kept, oldest, oldest+1)
	}
}

// takeBack keeps a cache for later texts. It may be nil.
func (c *caches) takeBack(cache *model.Cache) {
	if i := slices.IndexFunc(c.kept, func(k *keptCache) bool { return k.Cache == cache }); i >= 0 {
		k := c.kept[i]
		k.lent, c.kept = false, append(slices.Delete(c.kept, i, i+1), k)
	}
}

func (c *caches) free() {
	for _, k := range c.kept {
		k.Free()
	}
}
