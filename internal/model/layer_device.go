package model

import (
	"cmp"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// The host waits for each execution, so on a GPU a whole layer is one kernel for a tile of a tree, and one more going backward.
// The tiles hand each other one array with the layer's keys and values, [room, 2*kvHeads, tileSize, headDim].

// room is how many tiles the pass's keys have room for. It is a power of two, since a layer is compiled for each.
func (p *Pass) room() int { return max(4, powerOfTwo(len(p.tiles))) }

// uploadTree gives the pass its table of nodes, [room, tileSize, columns], and the keys with which each layer begins.
// Padding has an end of 0, so nothing sees it.
func (p *Pass) uploadTree() {
	m, c := p.model, p.model.config
	table := make([]int32, 0, p.room()*m.tileSize*slotColumn)
	for node := range p.tree.Tokens {
		table = appendNode(table, p.tree, node)
	}
	p.nodes = device.Upload(m.device, table[:cap(table)], p.room(), m.tileSize, slotColumn)
	p.noKeys = m.run("no keys", func(in []*Node) []*Node {
		dims := in[0].Shape().Dimensions
		return []*Node{BroadcastToDims(ScalarZero(in[0].Graph(), m.operandType()), dims[0], 2*c.kvHeads, dims[1], c.headDim)}
	}, p.nodes)[0]
}

// The places in a plan, which tells a kernel what to attend to: the tile of the queries, their window, and a list of tiles.
const (
	planTile = iota
	planWindow
	planCount
	planSeen
)

func (p *Pass) uploadPlan(l, i int, seen ...int) device.Array {
	plan := make([]int32, planSeen+p.room())
	plan[planTile], plan[planWindow], plan[planCount] = int32(i), p.model.config.lookBack(l), int32(len(seen))
	for n, j := range seen {
		plan[planSeen+n] = int32(j)
	}
	return device.Upload(p.model.device, plan, len(plan))
}

// layerInputs are those of [layerStage], for layer l and tile i.
func (p *Pass) layerInputs(l, i int, x, keys device.Array) []device.Array {
	t, kind := &p.tiles[i], min(p.model.config.windowOf(l), 1)
	if t.plans[kind] == nil {
		t.plans[kind] = p.uploadPlan(l, i, p.seen(l, i)...)
	}
	return append([]device.Array{t.plans[kind], p.nodes, keys}, p.projectInputs(l, i, x)...)
}

// layerOnDevice is [Pass.layerForward] on a GPU. Only the latest tile holds the keys.
func (p *Pass) layerOnDevice(l int, layer []activations, i int) device.Array {
	p.checkContext()
	m, t, keys := p.model, &layer[i], p.noKeys
	if i > 0 {
		keys, layer[i-1].keys = layer[i-1].keys, nil
		defer device.Free(keys)
	}
	out := m.forward(m.layer, layerPrefix(l), p.layerInputs(l, i, t.x, keys)...)
	t.keys, t.q, t.attended, t.logSum, t.mixed = out[1], out[2], out[3], out[4], out[5:]
	return out[0]
}

// layerBackwardOnDevice is [Pass.layerBackward] on a GPU.
func (p *Pass) layerBackwardOnDevice(l int, dx []device.Array, live []bool, grads Tensors) {
	m, layer := p.model, p.layers[l]
	keys := layer[len(layer)-1].keys
	if p.noDKeys == nil {
		p.noDKeys = m.zerosLike(keys)
	}
	var dKeys device.Array
	for i, t := range slices.Backward(layer) {
		if !live[i] {
			continue
		}
		p.checkContext()
		kept := append(slices.Clip(t.mixed), t.q, t.attended, t.logSum)
		cotangents := []device.Array{dx[i], cmp.Or(dKeys, p.noDKeys)}
		device.Replace(m.backward(m.layer, layerPrefix(l), p.layerInputs(l, i, t.x, keys), kept, cotangents, grads), &dx[i], &dKeys)
	}
	device.Free(dKeys)
}

// treeView is how a kernel reads its plan, the table of nodes and the keys.
type treeView struct{ plan, nodes, keys *Node }

// atTile is where a tile's part of an array begins.
func atTile(x, tile *Node) []*Node {
	return append([]*Node{tile}, slices.Repeat([]*Node{ZerosLike(tile)}, x.Rank()-1)...)
}

// ofTile is a tile's part of an array, with a first axis of 1.
func ofTile(x, tile *Node) *Node {
	return DynamicSlice(x, atTile(x, tile), append([]int{1}, x.Shape().Dimensions[1:]...))
}

// seen is the nth tile in the plan's list.
func (t treeView) seen(n *Node) *Node { return Reshape(ofTile(t.plan, AddScalar(n, planSeen))) }

func (t treeView) numbers(tile *Node) *Node {
	size := t.nodes.Shape().Dim(1)
	return Add(counting(tile.Graph(), 1, size), MulScalar(tile, size))
}

func (t treeView) queries(q *Node) queries {
	own := column(t.plan, planTile)
	return queries{q, t.numbers(own), column(ofTile(t.nodes, own), positionColumn), column(t.plan, planWindow)}
}

func (t treeView) block(tile *Node) keyBlock {
	both := Split(Squeeze(ofTile(t.keys, tile), 0), 0, 2)
	return keyBlock{both[0], both[1], t.numbers(tile), ofTile(t.nodes, tile)}
}

// joinKeys makes a tile's part of the keys, or of their cotangents.
func joinKeys(k, v *Node) *Node { return InsertAxes(Concatenate([]*Node{k, v}, 0), 0) }

// layerStage maps a plan, the table of nodes, the keys so far and the inputs of project to the layer's output, the keys with the
// tile's added, its queries, what they attended to, and the log of their softmax's denominator.
// Going backward it is handed the last three after what it kept, and the cotangents of the keys go from tile to tile.
func layerStage(c Config) *stage {
	project, mix := projectStage(c), mixStage(c)
	s := &stage{name: "layer", weights: slices.Concat(project.weights, mix.weights)}
	split := func(in []*Node) (tree treeView, forProject []*Node, forMix func(attended *Node) []*Node) {
		return treeView{in[0], in[1], in[2]}, in[3:], func(attended *Node) []*Node {
			return append([]*Node{in[3], c.byToken(attended, c.heads)}, in[6:]...)
		}
	}
	projectByHead := func(b *builder, in []*Node) []*Node {
		out := project.build(b, in)
		return []*Node{c.byHead(out[0], 1, c.heads), joinKeys(c.byHead(out[1], 1, c.kvHeads), c.byHead(out[2], 1, c.kvHeads))}
	}
	s.build = func(b *builder, in []*Node) []*Node {
		tree, forProject, forMix := split(in)
		own := projectByHead(b, forProject)
		tree.keys = DynamicUpdateSlice(tree.keys, ConvertDType(own[1], b.operandType()), atTile(tree.keys, column(tree.plan, planTile)))
		attended, logSum := b.attendTo(tree.queries(own[0]), column(tree.plan, planCount),
			func(n *Node) keyBlock { return tree.block(tree.seen(n)) })
		return []*Node{mix.build(b, forMix(attended))[0], tree.keys, own[0], attended, logSum}
	}
	s.back = func(b *builder, in, cotangents, weights []*Node) []*Node {
		tree, forProject, forMix := split(in)
		last := b.saved[len(b.saved)-3:]
		q, attended, logSum := tree.queries(last[0]), last[1], last[2]
		wanted := append(slices.Clip(weights), forProject[0])
		own, mixer := projectByHead(b, forProject), *b
		mixer.kept, mixer.saved = nil, b.saved[len(b.kept):]

		dMix := mixer.gradients(mix.build(&mixer, forMix(attended)), cotangents[:1], append(slices.Clip(wanted), attended))
		dAttended := dMix[len(wanted)]
		meanDProbs := ReduceAndKeep(Mul(attended, dAttended), ReduceSum, 2)
		d := device.Loop(column(tree.plan, planCount), []*Node{ZerosLike(q.q), cotangents[1]}, func(n *Node, d []*Node) []*Node {
			j := tree.seen(n)
			dq, dk, dv := b.attendBackward(q, tree.block(j), logSum, dAttended, meanDProbs)
			return []*Node{Add(d[0], dq), DynamicUpdateSlice(d[1], Add(ofTile(d[1], j), joinKeys(dk, dv)), atTile(d[1], j))}
		})
		out := b.gradients(own, []*Node{d[0], ofTile(d[1], column(tree.plan, planTile))}, wanted)
		for i := range out {
			out[i] = Add(out[i], dMix[i])
		}
		return append(out, d[1])
	}
	return s
}
