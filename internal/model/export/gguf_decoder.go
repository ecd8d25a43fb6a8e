package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/model"
)

// ggufNames turns a weight's Hugging Face name into llama.cpp's.
var ggufNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "lm_head", "output", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v", "self_attn.o_proj", "attn_output",
	"self_attn.q_norm", "attn_q_norm", "self_attn.k_norm", "attn_k_norm",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down",
)

// checkShape refuses what llama.cpp's decoder for the family lacks.
func checkShape(s model.Shape) error {
	switch {
	case !slices.Contains([]string{"llama", "qwen2", "qwen3"}, s.Family):
		return fmt.Errorf("heed can't write a model of type %s as GGUF", s.Family)
	case s.Family != "llama" && s.RopeDivisors != nil:
		return fmt.Errorf("llama.cpp has Llama 3's rope for Llama only, and this is a %s model", s.Family)
	case s.Family == "qwen2" && s.Heads*s.HeadDim != s.Width:
		return errors.New("llama.cpp's Qwen2 needs head_dim times num_attention_heads to equal hidden_size")
	case s.Family == "qwen3" && s.OutputBias:
		return errors.New("llama.cpp's Qwen3 has no attention_bias")
	}
	return nil
}

func decoderKeys(c model.Config, s model.Shape) []key {
	keys := []key{
		{"vocab_size", uint32(c.Vocabulary)}, {"context_length", uint32(c.ContextLength)},
		{"block_count", uint32(s.Layers)}, {"embedding_length", uint32(s.Width)}, {"feed_forward_length", uint32(s.MLPWidth)},
		{"attention.head_count", uint32(s.Heads)}, {"attention.head_count_kv", uint32(s.KVHeads)},
		{"attention.key_length", uint32(s.HeadDim)}, {"attention.value_length", uint32(s.HeadDim)},
		{"attention.layer_norm_rms_epsilon", float32(s.NormEps)},
		{"rope.dimension_count", uint32(s.HeadDim)}, {"rope.freq_base", float32(s.RopeTheta)},
	}
	for i := range keys {
		keys[i].name = s.Family + "." + keys[i].name
	}
	return keys
}

// decoderTensors lists the weights, with the matrices in an encoding. Norms and biases stay in float32, as llama.cpp needs.
func decoderTensors(ctx context.Context, source *model.Source, s model.Shape, matrices encoding) (tensors []tensor) {
	if s.RopeDivisors != nil {
		divisors := func() ([]float32, error) { return s.RopeDivisors, nil }
		tensors = append(tensors, tensor{"rope_freqs.weight", []int{len(s.RopeDivisors)}, f32, divisors})
	}
	for name, dims := range source.Config.EachTensor {
		t := tensor{name: ggufNames.Replace(name), dims: dims, encoding: matrices}
		if len(dims) == 1 {
			t.encoding = f32
		} else if matrices == q8_0 && dims[1]%q8Block != 0 { // a block can't span two rows
			t.encoding = f16
		}
		rotated := s.Family == "llama" && (strings.Contains(name, ".q_proj.") || strings.Contains(name, ".k_proj."))
		t.values = func() ([]float32, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			values, err := source.Tensor(name, dims)
			if err == nil && rotated {
				values = interleave(values, dims[0], s.HeadDim)
			}
			return values, err
		}
		tensors = append(tensors, t)
	}
	return tensors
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
