package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
)

// Config is the shape of a decoder.
type Config struct {
	ContextLength int // the most tokens that the model was made to read
	Vocabulary    int

	layers, width, mlpWidth int
	heads, kvHeads, headDim int
	normEps                 float64
	rope                    rope

	padToken int // -1 for none

	tied                      bool // the head is the embedding
	qkvBias, outBias, mlpBias bool
	qkNorm                    bool
}

// configFile is what heed reads of config.json.
type configFile struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`
	Vocabulary    int      `json:"vocab_size"`
	ContextLength int      `json:"max_position_embeddings"`
	Layers        int      `json:"num_hidden_layers"`
	Width         int      `json:"hidden_size"`
	MLPWidth      int      `json:"intermediate_size"`
	Heads         int      `json:"num_attention_heads"`
	KVHeads       int      `json:"num_key_value_heads"`
	HeadDim       int      `json:"head_dim"`
	NormEps       *float64 `json:"rms_norm_eps"`
	PadToken      *int     `json:"pad_token_id"`
	Tied          bool     `json:"tie_word_embeddings"`
	AttentionBias bool     `json:"attention_bias"`
	MLPBias       bool     `json:"mlp_bias"`

	// transformers 5 writes rope_parameters; earlier versions wrote the other two.
	RopeParameters *rope   `json:"rope_parameters"`
	RopeScaling    *rope   `json:"rope_scaling"`
	RopeTheta      float64 `json:"rope_theta"`

	// Read only to be refused.
	Activation    string         `json:"hidden_act"`
	Dropout       float64        `json:"attention_dropout"`
	SlidingWindow bool           `json:"use_sliding_window"`
	LayerTypes    []string       `json:"layer_types"`
	PartialRotary float64        `json:"partial_rotary_factor"`
	Interleaved   bool           `json:"rope_interleaved"`
	Quantization  map[string]any `json:"quantization_config"`
}

// ReadConfig reads a model folder's config.json. Whatever heed can't compute exactly is refused by name.
func ReadConfig(dir string) (Config, error) {
	path := filepath.Join(dir, "config.json")
	text, err := files.ReadText(path)
	if err != nil {
		return Config{}, fmt.Errorf("%s is not a Hugging Face model folder: %w", dir, err)
	}
	config, err := parseConfig(text)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parseConfig(text []byte) (Config, error) {
	var f configFile
	err := json.Unmarshal(text, &f)
	// Another family may give these keys other types, and its name is the more useful message.
	if (err == nil || f.ModelType != "") && !slices.Contains([]string{"llama", "qwen2", "qwen3"}, f.ModelType) {
		return Config{}, fmt.Errorf("model_type %q is not supported; heed runs llama (which includes SmolLM2), qwen2 and qwen3",
			f.ModelType)
	}
	if err != nil {
		return Config{}, fmt.Errorf("not a valid model configuration: %w", err)
	}
	if err := errors.Join(f.unsupported(), f.missing()); err != nil {
		return Config{}, err
	}

	// Absent keys take transformers' defaults.
	c := Config{
		ContextLength: cmp.Or(f.ContextLength, 32768), Vocabulary: f.Vocabulary,
		layers: f.Layers, width: f.Width, mlpWidth: f.MLPWidth,
		heads: f.Heads, kvHeads: cmp.Or(f.KVHeads, f.Heads), headDim: cmp.Or(f.HeadDim, f.Width/f.Heads),
		normEps: *cmp.Or(f.NormEps, new(1e-6)), padToken: *cmp.Or(f.PadToken, new(-1)),
		rope: *cmp.Or(f.RopeScaling, f.RopeParameters, &rope{}),
		tied: f.Tied, qkvBias: f.AttentionBias, outBias: f.AttentionBias,
	}
	switch f.ModelType {
	case "llama":
		c.ContextLength, c.mlpBias = cmp.Or(f.ContextLength, 2048), f.MLPBias
	case "qwen2":
		c.qkvBias, c.outBias = true, false
	case "qwen3":
		c.headDim, c.qkNorm = cmp.Or(f.HeadDim, 128), true
	}
	c.rope.Theta = cmp.Or(c.rope.Theta, f.RopeTheta, 10000)
	c.rope.Type = cmp.Or(c.rope.Type, c.rope.OldType, "default")
	c.rope.Partial = cmp.Or(c.rope.Partial, f.PartialRotary, 1)
	c.rope.OriginalLength = cmp.Or(c.rope.OriginalLength, float64(c.ContextLength))

	switch {
	case c.kvHeads < 1 || c.heads%c.kvHeads != 0:
		return Config{}, fmt.Errorf("num_key_value_heads (%d) must divide num_attention_heads (%d)", c.kvHeads, c.heads)
	case c.headDim < 2 || c.headDim%2 != 0:
		return Config{}, fmt.Errorf("head_dim must be positive and even, not %d", c.headDim)
	case c.ContextLength < 1:
		return Config{}, fmt.Errorf("max_position_embeddings must be positive, not %d", c.ContextLength)
	}
	return c, c.rope.check()
}

func (f *configFile) unsupported() error {
	var errs []error
	refuse := func(found bool, format string, args ...any) {
		if found {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	for _, name := range f.Architectures {
		refuse(!strings.HasSuffix(name, "ForCausalLM"), "architecture %q is not supported; heed needs a causal language model", name)
	}
	sliding := slices.ContainsFunc(f.LayerTypes, func(kind string) bool { return kind != "full_attention" })
	refuse(sliding || f.SlidingWindow && f.LayerTypes == nil, "sliding-window attention (use_sliding_window, layer_types) is not supported")
	refuse(!slices.Contains([]string{"", "silu", "swish"}, f.Activation), "hidden_act %q is not supported, only silu", f.Activation)
	refuse(f.Dropout != 0, "attention_dropout %g is not supported; set it to 0", f.Dropout)
	refuse(f.Interleaved, "rope_interleaved is not supported")
	refuse(f.Quantization != nil, "quantization_config is not supported; use the model's unquantised weights")
	return errors.Join(errs...)
}

func (f *configFile) missing() error {
	const most = 1 << 24 // far above any real model, and low enough that sizes can't overflow
	var errs []error
	for _, size := range []struct {
		key   string
		value int
	}{
		{"vocab_size", f.Vocabulary}, {"num_hidden_layers", f.Layers}, {"hidden_size", f.Width},
		{"intermediate_size", f.MLPWidth}, {"num_attention_heads", f.Heads},
	} {
		if size.value < 1 || size.value > most {
			errs = append(errs, fmt.Errorf("%s is missing or out of range", size.key))
		}
	}
	return errors.Join(errs...)
}

// exportConfig rewrites config.json to describe the weights as heed saves them, keeping every other key.
func exportConfig(original []byte, c Config, dtype string) ([]byte, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(files.Text(original), &keys); err != nil {
		return nil, err
	}
	keys["dtype"] = json.RawMessage(asJSON(dtype))
	keys["torch_dtype"] = keys["dtype"]
	keys["tie_word_embeddings"] = json.RawMessage(fmt.Sprint(c.tied))
	return json.MarshalIndent(keys, "", "  ")
}
