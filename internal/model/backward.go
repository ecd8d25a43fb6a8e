package model

import (
	"errors"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// Backward adds to grads, which began as [Model.Zeros], the gradient of the sum of cotangents[i] * LogProbs[i], and closes the pass.
// Tiles that no nonzero cotangent depends on are skipped. After an error, grads holds a partial sum and must be discarded.
func (p *Pass) Backward(cotangents []float32, grads Tensors) (err error) {
	defer device.Recover(&err)
	if p.layers == nil || len(cotangents) != len(p.LogProbs) {
		return errors.New("model: Backward needs an open pass, made with Want.Backward, and a cotangent for each target")
	}
	p.backward(cotangents, func(r rows, values []float32) device.Array {
		dLogProbs := device.Upload(p.model.device, values, len(values))
		defer device.Free(dLogProbs)
		return p.model.backward(p.model.head, "", r.inputs(), nil, []device.Array{dLogProbs}, grads)[0]
	}, grads)
	return nil
}

// backward goes back from the targets whose cotangent is not zero. Given those of a group, head returns the cotangent of its hidden states.
func (p *Pass) backward(cotangents []float32, head func(rows, []float32) device.Array, grads Tensors) {
	defer p.Close()
	m, live := p.model, p.live(cotangents)

	m.reach(1+m.config.layers, true)
	dx := p.headBackward(cotangents, live, head)
	for l, layer := range slices.Backward(p.layers) {
		m.reach(1+l, true)
		for i := range layer {
			if layer[i].q == nil { // forgotten to save memory; the same kernels give the same bits again
				device.Free(p.layerForward(l, layer, i))
			}
		}
		p.layerBackward(l, dx, live, grads)
		for i := range layer {
			layer[i].free()
		}
	}
	m.reach(0, true)
	for i, t := range p.tiles {
		if !live[i] {
			continue
		}
		dx[i] = m.scaleEmbeddings(dx[i])
		m.embedTrainedBackward(t.tokens, dx[i], grads)
		if sum := grads[embeddingName]; sum != nil {
			grads[embeddingName] = m.run("embed backward", m.embedBackwardKernel, sum, t.tokens, dx[i])[0]
			device.Free(sum)
		}
	}
	device.Free(dx...)
}

func (a arithmetic) embedBackwardKernel(in []*Node) []*Node {
	sum, tokens, dx := in[0], in[1], in[2]
	return []*Node{ScatterSum(sum, InsertAxes(tokens, -1), a.withoutPadding(tokens, dx), false, false)}
}

// withoutPadding zeroes the cotangents of the padding token's embeddings.
// As in transformers, that token learns nothing from being read, even where it doubles as the end of a turn.
func (a arithmetic) withoutPadding(tokens, dx *Node) *Node {
	return Where(Equal(tokens, ConstAs(tokens, a.config.padToken)), ZerosLike(dx), dx)
}

// live marks the tiles that hold an ancestor of a target whose cotangent is not zero.
func (p *Pass) live(cotangents []float32) []bool {
	before := make([]int, len(p.tree.Tokens)+1) // how many such targets are predicted before each node
	for i, target := range p.tree.Targets {
		if cotangents[i] != 0 {
			before[target.Node+1]++
		}
	}
	for node := range p.tree.Tokens {
		before[node+1] += before[node]
	}
	live := make([]bool, len(p.tiles))
	for node, end := range p.tree.End {
		if before[end] > before[node] {
			live[node/p.model.tileSize] = true
		}
	}
	return live
}

// layerBackward turns dx from the cotangents of layer l's outputs into those of its inputs.
// It goes through the tiles from the last, so that a tile's keys have heard from all their queries when its turn comes.
func (p *Pass) layerBackward(l int, dx []device.Array, live []bool, grads Tensors) {
	type arrays = []device.Array
	m, layer, prefix := p.model, p.layers[l], layerPrefix(l)
	if m.gpu {
		p.layerBackwardOnDevice(l, dx, live, grads)
		return
	}
	d := make([]qkv, len(layer))
	for i, t := range layer {
		d[i] = qkv{m.blankLike(t.q), m.blankLike(t.k), m.blankLike(t.v)}
	}
	for i, t := range slices.Backward(layer) {
		if !live[i] {
			device.Free(d[i].q, d[i].k, d[i].v)
			continue
		}
		dMix := m.backward(m.mix, prefix, arrays{t.x, t.attended, p.tiles[i].dropoutKeys(l)}, t.mixed, arrays{dx[i]}, grads)
		p.attendBackward(l, layer, i, dMix[1], d)
		dProject := m.backward(m.project, prefix, p.projectInputs(l, i, t.x), t.projected, arrays{d[i].q, d[i].k, d[i].v}, grads)
		device.Free(dx[i], dMix[1], d[i].q, d[i].k, d[i].v)
		dx[i] = m.add(dMix[0], dProject[0])
	}
}
