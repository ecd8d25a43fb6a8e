package native

/*
#include <stdlib.h>
#include "native.h"
*/
import "C"

import (
	"errors"
	"slices"
	"unsafe"
)

// PageTokens is the unit in which a [Layer] grows.
const PageTokens = C.RUN

// Layer is one layer of an episode's cache: keys and values by node, in pages [2, KV, PageTokens, Dim]. The zero value is empty.
// They lie outside Go's heap, where the collector would let garbage grow to their size, so Free must be called.
type Layer struct {
	pages   []*C.float
	holders []*int // by page: how many layers have it
}

// Share returns a layer that holds the same pages, each until one of them writes to it.
func (l *Layer) Share() Layer {
	for _, n := range l.holders {
		*n++
	}
	return Layer{slices.Clone(l.pages), slices.Clone(l.holders)}
}

// Free empties the layer.
func (l *Layer) Free() {
	for i := range l.pages {
		l.release(i)
	}
	*l = Layer{}
}

func (l *Layer) release(page int) {
	if *l.holders[page]--; *l.holders[page] == 0 {
		C.free(unsafe.Pointer(l.pages[page]))
	}
}

// own returns a page to write to: an existing one, or the next.
func (l *Layer) own(page, floats int) []float32 {
	if page < len(l.pages) && *l.holders[page] == 1 {
		return unsafe.Slice((*float32)(l.pages[page]), floats)
	}
	fresh := (*C.float)(C.aligned_alloc(64, C.size_t(4*floats)))
	if fresh == nil {
		panic(errors.New("out of memory for the episodes' keys and values; play fewer at once"))
	}
	values := unsafe.Slice((*float32)(fresh), floats)
	if page == len(l.pages) {
		l.pages, l.holders = append(l.pages, fresh), append(l.holders, new(1))
		return values
	}
	copy(values, unsafe.Slice((*float32)(l.pages[page]), floats))
	l.release(page)
	l.pages[page], l.holders[page] = fresh, new(1)
	return values
}

// Write stores keys and values [nodes, KV, Dim] from a node on, which is at most one past the last that was ever written.
func (l *Layer) Write(h Heads, node int, keys, values []float32) {
	half := h.KV * PageTokens * h.Dim
	for ; len(keys) > 0; node++ {
		page := l.own(node/PageTokens, 2*half)
		for head := range h.KV {
			at := (head*PageTokens + node%PageTokens) * h.Dim
			copy(page[at:], keys[:h.Dim])
			copy(page[half+at:], values[:h.Dim])
			keys, values = keys[h.Dim:], values[h.Dim:]
		}
	}
}

// Keys is what the layer holds, until the next Write.
func (l *Layer) Keys(h Heads, mask Mask) *Keys {
	k := &Keys{Heads: h, Mask: mask, k: l.pages, v: make([]*C.float, len(l.pages)), pageTokens: PageTokens, tokenPitch: h.Dim,
		headPitch: PageTokens * h.Dim}
	for i, page := range l.pages {
		k.v[i] = (*C.float)(unsafe.Add(unsafe.Pointer(page), 4*h.KV*k.headPitch))
	}
	return k
}
