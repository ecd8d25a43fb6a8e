package model

import "github.com/heed/heed/internal/compute/device"

// An attender is the one part of a layer that looks beyond a tile.
// A CPU and a GPU each have one for a tree, and a [cachedAttention] for decoding.
type attender interface {
	// attend sets what tile i's queries of layer l attend to. For a tree it also sets the log of their softmax's denominator.
	attend(p *Pass, l int, layer []activations, i int)
}

// treeAttention is the attender of a pass that may go backward, or be measured.
type treeAttention interface {
	attender
	// zeros begins the cotangents of a tile's queries, keys and values.
	zeros(m *Model, t activations) qkv
	// backward adds to d what follows from dAttended, the cotangent of what tile i attended to.
	backward(p *Pass, l int, layer []activations, i int, dAttended device.Array, d []qkv, live []bool)
	// measurer returns what adds a layer's attention to the pass's masses, and what frees it after the last.
	measurer(p *Pass) (measure func(l int, layer []activations), free func())
}

type qkv struct{ q, k, v device.Array }

func (m *Model) treeAttention() treeAttention {
	if m.gpu {
		return tilesOnDevice{}
	}
	return tilesOnHost{}
}
