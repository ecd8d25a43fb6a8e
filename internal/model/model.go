package model

import (
	"cmp"
	"maps"
	"strconv"

	"github.com/heed/heed/internal/compute/device"
)

// Options says how a model computes.
type Options struct {
	BF16 bool // round the operands of matrix products to bf16; weights, sums and all else stay float32
	GPU  bool // size tiles and kept activations for a GPU, and leave all the arithmetic to XLA

	Recompute bool // keep only each layer's input for the backward pass
	Frozen    bool // no weight will be trained, so matrices that are stored in bf16 stay so, as an adapter's base always does
}

// OptionsFor gives the options for a CPU or a GPU. Unless bf16 says otherwise, only a GPU computes in it.
func OptionsFor(gpu bool, bf16 *bool) Options {
	return Options{BF16: *cmp.Or(bf16, &gpu), GPU: gpu}
}

// Model is a decoder with its weights on a device.
type Model struct {
	// Weights go by their Hugging Face names. Those that are trained are float32, and an optimiser replaces them between passes.
	// If there is an adapter, its matrices are among them, and all the others are frozen.
	Weights Tensors
	// Reach, if it is set, is told as a pass comes to each of the model's [Source.Parts]. See parts.go.
	Reach func(part int, backward bool)

	arithmetic
	device             *device.Device
	project, mix, head *stage
	logitsOnly, layer  *stage
	pool               *pool // of the caches, on a GPU
	smallPool          int   // bytes; a smaller pool is not worth compiling for
	tileSize           int   // tokens
	keepBytes          int   // the most that a pass keeps of what its backward pass could compute again
	recompute          bool  // keep none of that

	adapter    *LoRA  // nil for a plain model
	frozen     string // under an adapter, the folder of the base
	dropout    float64
	dropoutKey uint64
}

func newModel(d *device.Device, c Config, o Options) *Model {
	m := &Model{
		arithmetic: arithmetic{c, o.BF16, o.GPU, !o.GPU && d != nil && d.NativeProducts}, device: d,
		project: projectStage(c), mix: mixStage(c), head: headStage(c), logitsOnly: logitsStage(c), layer: layerStage(c), pool: &pool{},
		tileSize: 512, keepBytes: 1400 << 20, recompute: o.Recompute,
	}
	if o.GPU {
		m.tileSize, m.keepBytes, m.smallPool = 1024, 8<<30, 1500<<20
	}
	return m
}

// Capacity is the size of the largest tree, in tokens, whose activations are all kept for the backward pass.
// A larger tree gives the same result, but its first layers are computed twice.
func (m *Model) Capacity() int { return m.keptTokens() / m.tileSize * m.tileSize }

func (m *Model) keptTokens() int { return m.keepBytes / (4 * m.config.layerFloats() * m.config.layers) }

// keptLayers is how many layers of a tree's activations are kept whole.
func (m *Model) keptLayers(tokens int) int {
	if m.recompute {
		return 0
	}
	return min(m.keptTokens()*m.config.layers/max(tokens, 1), m.config.layers)
}

// layerFloats is how many values one layer keeps for a token.
func (c Config) layerFloats() int {
	queries, keys := c.heads*c.headDim, c.kvHeads*c.headDim
	floats := 2*c.width + 2*c.mlpWidth + 2*queries + 2*keys
	if c.qkNorm {
		floats += queries + keys
	}
	if c.postNorms {
		floats += c.width
	}
	return floats
}

// Zeros returns an array of zeros for each weight that is trained: the start of a sum of gradients, or of an optimiser's moments.
func (m *Model) Zeros() (_ Tensors, err error) {
	defer device.Recover(&err)
	zeros := Tensors{}
	for name, w := range m.Trained() {
		zeros[name] = m.zerosLike(w)
	}
	return zeros, nil
}

// Trained is the weights that are not frozen.
func (m *Model) Trained() Tensors {
	t := maps.Clone(m.Weights)
	maps.DeleteFunc(t, func(name string, _ device.Array) bool { return m.adapter != nil && !isAdapterWeight(name) })
	return t
}

func layerPrefix(l int) string { return "model.layers." + strconv.Itoa(l) + "." }

// eachWeight yields the weights that the configuration calls for.
func (c Config) eachWeight(yield func(weight) bool) {
	weights := headStage(c).weights
	if !c.tied {
		weights = append(weights, weight{embeddingName, []int{c.Vocabulary, c.width}})
	}
	for _, w := range weights {
		if !yield(w) {
			return
		}
	}
	weights = append(projectStage(c).weights, mixStage(c).weights...)
	for l := range c.layers {
		for _, w := range weights {
			if !yield(weight{layerPrefix(l) + w.name, w.dims}) {
				return
			}
		}
	}
}
