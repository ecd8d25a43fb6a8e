package model

import "github.com/heed/heed/internal/compute/device"

// An attender is the one part of a CPU's layer that looks beyond a tile. There is one for a tree, and one for caches.
// A GPU attends within the layer's own kernel: see attend_device.go.
type attender interface {
	// attend sets what tile i's queries of layer l attend to. For a tree it also sets the log of their softmax's denominator.
	attend(p *Pass, l int, layer []activations, i int)
}

// qkv is the cotangents of a tile's queries, keys and values.
type qkv struct{ q, k, v device.Array }
