package model

import "github.com/heed/heed/internal/compute/native"

// Workload is the most that a job asks of a model at once.
type Workload struct {
	Trained int // parameters that have a gradient and AdamW's two moments; 0 if the job doesn't train
	Beside  int // floats held beside the model's own weights: adapters, and a reference's [Config.FrozenFloats]
	Shards  int // the ranks among which the moments are divided; 0 is 1
	Tokens  int // of the largest tree that is scored

	Episodes, Context int // how many episodes are decoded together, and the tokens of each

	Devices     int  // among which the weights and gradients are divided; 0 is 1
	KeepsCopies bool // each keeps its copies of the others' weights
}

// Memory is what the arrays of a workload take, in bytes.
type Memory struct {
	Weights, Moments int64
	Gradients        int64 // needed only during an update
	Activations      int64 // of the largest tree, with its logits
	Caches           int64 // of decoding, which never goes on while a tree is held
	Copies           int64 // of weights that lie on other devices
}

// Peak is the most that is held at once.
func (m Memory) Peak() int64 {
	return m.Weights + m.Copies + m.Moments + max(m.Gradients+m.Activations, m.Caches)
}

// Parameters counts the model's weights.
func (c Config) Parameters() (n int) {
	for w := range c.eachWeight {
		n += w.size()
	}
	return n
}

// FrozenFloats is the room that the weights take when none is trained, counted in float32 values.
func (c Config) FrozenFloats() (n int) {
	for w := range c.eachWeight {
		if n += w.size(); c.storedBF16 && len(w.dims) == 2 {
			n -= w.size() / 2
		}
	}
	return n
}

// Shapes gives the shape of each of the model's weights, by name.
func (c Config) Shapes() map[string][]int {
	shapes := map[string][]int{}
	for w := range c.eachWeight {
		shapes[w.name] = w.dims
	}
	return shapes
}

// Outline returns a model with neither weights nor a device, which can only be asked its [Model.Capacity] and [Model.Memory].
func (c Config) Outline(o Options) *Model { return newModel(nil, c, o) }

// cachedBytes is what a cache holds for one token.
func (m *Model) cachedBytes() int {
	values := 2 * m.config.kvHeads * m.config.headDim * m.config.layers
	if m.gpu && m.bf16 {
		return 2 * values
	}
	return 4 * values
}

// Memory counts the arrays that are alive at a workload's peak. The allocator's waste and the runtime come on top.
func (m *Model) Memory(w Workload) Memory {
	c := m.config
	bytes := func(floats int) int64 { return 4 * int64(floats) }

	tokens, logits := roundUp(w.Tokens, m.tileSize), m.headRows()*c.Vocabulary
	layer := c.layerFloats()
	cached := roundUp(w.Context, native.PageTokens) * w.Episodes
	if m.gpu && cached > 0 {
		cached = m.poolSlots(w.Context * w.Episodes)
	}
	if m.gpu && m.bf16 { // keys and values are kept as the operands that they will be
		layer -= c.kvHeads * c.headDim
	}
	pass := max(tokens*layer, logits)
	if w.Trained > 0 {
		whole := m.keptLayers(tokens)
		pass = tokens*(max(whole, 1)*layer+(c.layers-max(whole, 1))*c.width) + 2*logits
		if m.gpu && m.bf16 { // the logits' cotangents are in bf16
			pass -= logits / 2
		}
	}
	own := c.FrozenFloats()
	if w.Trained >= c.Parameters() {
		own = c.Parameters()
		pass += c.Vocabulary * c.width // the head's gradient, before it joins the sum
		if w.Shards <= 1 {
			pass = max(pass, 3*c.Vocabulary*c.width) // AdamW's new embedding and moments, beside the old
		}
	}
	return m.perDevice(Memory{
		Weights: bytes(own + w.Beside), Moments: bytes(2 * w.Trained / max(w.Shards, 1)),
		Gradients: bytes(w.Trained), Activations: bytes(pass),
		Caches: int64(cached) * int64(m.cachedBytes()),
	}, w)
}
