package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// Want says what a forward pass is for, beyond log-probabilities.
type Want struct {
	Backward  bool // keep what [Pass.Backward] needs; the caller must then Close the pass
	Attention bool // measure [Pass.Attention]
	ByNode    bool // with Attention, measure [Pass.ByNode] too

	// These two score tokens under the distribution that [Model.Sample] drew them from.
	Temperature float64   // divides the logits; 0 is 1
	Allowed     [][]int32 // for each target, the tokens that it was drawn among, or nil for all; nil for no limits
}

// Pass is the model's reading of one tree.
type Pass struct {
	LogProbs  []float32        // for each of the tree's targets
	Likeliest []int32          // for each of the tree's targets, the token that the model would have chosen
	Attention []attention.Step // for each step of each sequence
	ByNode    []float64        // the attention on each node: a mean over layers, heads and a step's queries, summed over steps

	ctx    context.Context
	model  *Model
	tree   *data.Tree
	tiles  []tile
	layers [][]activations // by layer and tile
	rows   []rows

	attender               attender     // on a CPU
	nodes, noKeys, noDKeys device.Array // on a GPU: see [Pass.uploadTree]; the last is where the keys' cotangents begin
}

// activations is what one layer computed for one tile. Only x is always there: the rest can be computed again.
type activations struct {
	x                device.Array // the layer's input
	q, k, v          device.Array
	keys             device.Array // on a GPU, in place of k and v: those of all tiles so far
	attended, logSum device.Array
	projected, mixed []device.Array // what the two stages keep; on a GPU all is in mixed
}

// forget frees all but x.
func (a *activations) forget() {
	device.Free(a.q, a.k, a.v, a.keys, a.attended, a.logSum)
	device.Free(a.projected...)
	device.Free(a.mixed...)
	*a = activations{x: a.x}
}

func (a *activations) free() {
	a.forget()
	device.Free(a.x)
}

// Forward scores every target of the tree. It, and a Backward that follows, stop soon after ctx is done.
func (m *Model) Forward(ctx context.Context, tree *data.Tree, want Want) (_ *Pass, err error) {
	defer device.Recover(&err)
	for _, s := range tree.Sequences {
		if err := checkBias(s.Bias); err != nil {
			return nil, err
		}
	}
	if err := m.checkAllowed(tree, want.Allowed); err != nil {
		return nil, err
	}
	p := &Pass{ctx: ctx, model: m, tree: tree, tiles: m.cut(tree), attender: tilesOnHost{}}
	if m.gpu {
		p.uploadTree()
	}
	if !want.Backward {
		defer p.Close()
	} else {
		p.drawDropout()
	}
	x := p.runLayers(want)
	defer device.Free(x...)
	m.reach(1+m.config.layers, false)
	p.headForward(x, want)
	return p, nil
}

func (m *Model) checkAllowed(tree *data.Tree, allowed [][]int32) error {
	if allowed != nil && len(allowed) != len(tree.Targets) {
		return errors.New("model: Want.Allowed needs an entry for each target")
	}
	for i, tokens := range allowed {
		if len(tokens) > 0 && (!slices.Contains(tokens, tree.Targets[i].Token) || slices.Min(tokens) < 0 ||
			int(slices.Max(tokens)) >= m.config.Vocabulary) {
			return fmt.Errorf("model: the tokens allowed for target %d must include it, and lie in the vocabulary", i)
		}
	}
	return nil
}

// runLayers runs every layer, and returns the last one's output for each tile.
func (p *Pass) runLayers(want Want) []device.Array {
	m := p.model
	var measure func(l int, layer []activations)
	if want.Attention {
		p.makeMasses(want.ByNode)
		if m.gpu {
			groups := p.stepGroups()
			defer groups.free()
			measure = func(l int, layer []activations) { p.measureOnDevice(groups, l, layer) }
		} else {
			measure = p.measurerOnHost()
		}
	}
	// The last layers are the ones kept whole, since the backward pass frees them first.
	whole := m.keptLayers(len(p.tiles) * m.tileSize)
	m.reach(0, false)
	x := p.embed()
	for l := range m.config.layers {
		m.reach(1+l, false)
		layer := make([]activations, len(x))
		for i := range layer {
			layer[i].x = x[i]
			if x[i] = p.layerForward(l, layer, i); !want.Backward { // no later tile reads these
				device.Free(layer[i].x)
				device.Free(layer[i].mixed...)
			}
		}
		if measure != nil {
			measure(l, layer)
		}
		for i := range layer {
			if !want.Backward {
				layer[i].free()
			} else if l < m.config.layers-whole {
				layer[i].forget()
			}
		}
		p.layers = append(p.layers, layer)
	}
	return x
}

// embed gives zeros for a tile's padding, which then stays zero, so that a CPU's products leave it out.
func (p *Pass) embed() []device.Array {
	x := make([]device.Array, len(p.tiles))
	for i, t := range p.tiles {
		x[i] = p.model.run("embed", func(in []*Node) []*Node {
			zeros := BroadcastToDims(ScalarZero(in[0].Graph(), in[0].DType()), in[1].Shape().Dim(0), in[0].Shape().Dim(1))
			return []*Node{ConvertDType(splice(zeros, in[0], in[1]), dtypes.Float32)}
		}, p.model.Weights[embeddingName], t.tokens)[0]
		x[i] = p.model.scaleEmbeddings(p.model.embedTrained(x[i], t.tokens))
	}
	return x
}

// scaleEmbeddings serves for their cotangents too. It frees x.
func (m *Model) scaleEmbeddings(x device.Array) device.Array {
	if m.config.embeddingScale == 1 {
		return x
	}
	defer device.Free(x)
	return m.run("scale embeddings", func(in []*Node) []*Node { return []*Node{MulScalar(in[0], m.config.embeddingScale)} }, x)[0]
}

// layerForward runs layer l on tile i, after the tiles before it, and returns its output.
func (p *Pass) layerForward(l int, layer []activations, i int) device.Array {
	m, t := p.model, &layer[i]
	if m.gpu {
		return p.layerOnDevice(l, layer, i)
	}
	out := m.forward(m.project, layerPrefix(l), p.projectInputs(l, i, t.x)...)
	t.q, t.k, t.v, t.projected = out[0], out[1], out[2], out[3:]
	p.attender.attend(p, l, layer, i)
	out = m.forward(m.mix, layerPrefix(l), t.x, t.attended, p.tiles[i].dropoutKeys(l))
	t.mixed = out[1:]
	return out[0]
}

// checkContext unwinds to the exported method, which returns the context's error.
func (p *Pass) checkContext() {
	if err := p.ctx.Err(); err != nil {
		panic(err)
	}
}

// Close frees what the pass holds on the device. Its results stay readable.
func (p *Pass) Close() {
	for _, t := range p.tiles {
		t.free()
	}
	for _, layer := range p.layers {
		for i := range layer {
			layer[i].free()
		}
	}
	for _, r := range p.rows {
		r.free()
	}
	device.Free(p.nodes, p.noKeys, p.noDKeys)
	p.tiles, p.layers, p.rows = nil, nil, nil
}
