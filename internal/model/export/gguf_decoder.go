package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/internal/model"
)

// ggufNames pairs the parts of a weight's Hugging Face name with llama.cpp's.
var ggufNames = []string{
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "lm_head", "output", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v", "self_attn.o_proj", "attn_output",
	"self_attn.q_norm", "attn_q_norm", "self_attn.k_norm", "attn_k_norm",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down",
}

// A decoder is a model as llama.cpp is to run it.
type decoder struct {
	model.Shape
	source *model.Source

	architecture string
	context      int                                           // in tokens
	ownKeys      []key                                         // that only this architecture has
	ownNames     []string                                      // which take precedence over ggufNames
	convert      func(name string, values []float32) []float32 // to llama.cpp's conventions; may be nil
}

// ggufFamilies fit a decoder to llama.cpp's for its family, and refuse what that lacks.
var ggufFamilies = map[string]func(*decoder) error{
	"llama": (*decoder).asLlama, "qwen2": (*decoder).asQwen2, "qwen3": (*decoder).asQwen3,
	"mistral": (*decoder).asLlama, "smollm3": (*decoder).asSmolLM3, "gemma3_text": (*decoder).asGemma3,
}

func newDecoder(source *model.Source) (*decoder, error) {
	d := &decoder{Shape: source.Shape(), source: source, context: source.Config.ContextLength}
	fit, ok := ggufFamilies[d.Family]
	if !ok {
		return nil, fmt.Errorf("heed can't write a model of type %s as GGUF", d.Family)
	}
	d.architecture = d.Family
	if err := fit(d); err != nil {
		return nil, err
	}
	if d.Rope.Type == "llama3" && d.architecture != "llama" {
		return nil, fmt.Errorf("llama.cpp has Llama 3's rope for Llama only, and this is a %s model", d.Family)
	}
	return d, nil
}

// asLlama serves for Mistral too. llama.cpp has no window there, and within the window's length none is needed.
func (d *decoder) asLlama() error {
	d.architecture, d.context, d.convert = "llama", min(d.context, cmp.Or(d.Window, d.context)), d.interleaveRotated
	return nil
}

func (d *decoder) asQwen2() error {
	if d.Heads*d.HeadDim != d.Width {
		return errors.New("llama.cpp's Qwen2 needs head_dim times num_attention_heads to equal hidden_size")
	}
	return nil
}

func (d *decoder) asQwen3() error {
	if d.OutputBias {
		return errors.New("llama.cpp's Qwen3 has no attention_bias")
	}
	return nil
}

func (d *decoder) asSmolLM3() error {
	switch {
	case !d.everyNth(4, d.HasOtherRope):
		return errors.New("llama.cpp's SmolLM3 leaves the rope out of every fourth layer, and this model's no_rope_layers differ")
	case d.OutputBias || d.source.Config.Shapes()["model.layers.0.mlp.up_proj.bias"] != nil:
		return errors.New("llama.cpp's SmolLM3 has neither attention_bias nor mlp_bias")
	}
	d.convert = d.interleaveRotated
	return nil
}

func (d *decoder) asGemma3() error {
	full, period := func(l int) bool { return !d.Slides(l) }, 1
	for d.Slides(period - 1) {
		period++
	}
	switch {
	case d.OutputBias:
		return errors.New("llama.cpp's Gemma 3 has no attention_bias")
	case d.Window == 0 || !d.everyNth(period, full):
		return errors.New("llama.cpp's Gemma 3 needs a sliding_window, and full attention at even intervals in layer_types")
	case d.OtherRope.Type != "default":
		return errors.New("llama.cpp's Gemma 3 does not scale the rope of its sliding layers")
	}
	d.architecture = "gemma3"
	d.ownKeys = []key{{"attention.sliding_window", uint32(d.Window)}, {"attention.sliding_window_pattern", uint32(period)},
		{"rope.freq_base_swa", float32(d.OtherRope.Theta)}}
	d.ownNames = []string{"post_attention_layernorm", "post_attention_norm", "pre_feedforward_layernorm", "ffn_norm",
		"post_feedforward_layernorm", "post_ffw_norm"}
	assumed := d.HeadDim // llama.cpp reads no query_pre_attn_scalar, so the queries' norm makes up the difference
	if d.Layers == 62 {  // by which it knows the 27B model
		assumed = d.Width / d.Heads
	}
	d.convert = func(name string, values []float32) []float32 {
		scale := float32(1)
		if strings.Contains(name, ".q_norm.") {
			scale = float32(math.Sqrt(float64(assumed) / d.QueryScalar))
		}
		for i := 0; i < len(values) && strings.Contains(name, "norm."); i++ {
			values[i] = (1 + values[i]) * scale
		}
		return values
	}
	return nil
}

// everyNth reports whether those layers are the last of each n, and no others.
func (d *decoder) everyNth(n int, member func(layer int) bool) bool {
	for l := range d.Layers {
		if member(l) != ((l+1)%n == 0) {
			return false
		}
	}
	return true
}

func (d *decoder) keys() []key {
	keys := append([]key{
		{"vocab_size", uint32(d.source.Config.Vocabulary)}, {"context_length", uint32(d.context)},
		{"block_count", uint32(d.Layers)}, {"embedding_length", uint32(d.Width)}, {"feed_forward_length", uint32(d.MLPWidth)},
		{"attention.head_count", uint32(d.Heads)}, {"attention.head_count_kv", uint32(d.KVHeads)},
		{"attention.key_length", uint32(d.HeadDim)}, {"attention.value_length", uint32(d.HeadDim)},
		{"attention.layer_norm_rms_epsilon", float32(d.NormEps)},
		{"rope.dimension_count", uint32(d.HeadDim)}, {"rope.freq_base", float32(d.Rope.Theta)},
	}, d.ownKeys...)
	if d.Rope.Type == "linear" {
		keys = append(keys, key{"rope.scaling.type", "linear"}, key{"rope.scaling.factor", float32(d.Rope.Factor)})
	}
	for i := range keys {
		keys[i].name = d.architecture + "." + keys[i].name
	}
	return keys
}

// tensors lists the weights, with the matrices in an encoding. Norms and biases stay in float32, as llama.cpp needs.
func (d *decoder) tensors(ctx context.Context, matrices encoding) (tensors []tensor) {
	if d.Rope.Type == "llama3" {
		divisors := func() ([]float32, error) { return d.Rope.Divisors, nil }
		tensors = append(tensors, tensor{"rope_freqs.weight", []int{len(d.Rope.Divisors)}, f32, divisors})
	}
	names := strings.NewReplacer(slices.Concat(d.ownNames, ggufNames)...)
	for name, dims := range d.source.Config.EachTensor {
		t := tensor{name: names.Replace(name), dims: dims, encoding: matrices}
		if len(dims) == 1 {
			t.encoding = f32
		} else if matrices == q8_0 && dims[1]%q8Block != 0 { // a block can't span two rows
			t.encoding = f16
		}
		t.values = func() ([]float32, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			values, err := d.source.Tensor(name, dims)
			if err == nil && d.convert != nil {
				values = d.convert(name, values)
			}
			return values, err
		}
		tensors = append(tensors, t)
	}
	return tensors
}

func (d *decoder) interleaveRotated(name string, values []float32) []float32 {
	switch {
	case strings.Contains(name, ".q_proj."):
		return interleave(values, d.Heads*d.HeadDim, d.HeadDim)
	case strings.Contains(name, ".k_proj."):
		return interleave(values, d.KVHeads*d.HeadDim, d.HeadDim)
	}
	return values
}

// interleave reorders each head's rows for llama.cpp's Llama, whose rope turns neighbours together.
// transformers, and llama.cpp's Qwen, pair each row of a head's first half with one of its second.
func interleave(values []float32, rows, headDim int) []float32 {
	width := len(values) / rows
	out := make([]float32, 0, len(values))
	for row := range rows {
		within := row % headDim
		from := row - within + within/2 + within%2*(headDim/2)
		out = append(out, values[from*width:][:width]...)
	}
	return out
}
