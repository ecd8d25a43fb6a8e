package model

import "github.com/heed/heed/data"

// This file is for callers that keep many caches and choose among them, as a server does.

// Holds counts the tokens at the start of a prompt that the cache would save reading. The last is always read again.
func (c *Cache) Holds(prompt []int32, bias data.Bias) int {
	view := Cache{ids: c.ids, bias: c.bias}
	return view.keepShared(data.Pack([]*data.Sequence{continuation(prompt, []int32{0}, bias)}), len(prompt)-1)
}

// Fork returns a cache that holds what this one does. The two share the memory of those tokens.
func (c *Cache) Fork() *Cache {
	fork := &Cache{}
	fork.copyFrom(c)
	return fork
}
