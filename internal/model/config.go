package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
)

// Config is the shape of a decoder.
type Config struct {
	ContextLength int // the most tokens that the model was made to read
	Vocabulary    int

	family                  string // config.json's model_type
	layers, width, mlpWidth int
	heads, kvHeads, headDim int
	normEps                 float64
	queryScalar             float64 // attention's logits are divided by its root
	embeddingScale          float64

	rope, otherRope rope
	otherRopeLayers layerSet

	window  int // how many tokens, itself included, a token sees in a sliding layer; 0 for all
	sliding layerSet

	padToken   int  // -1 for none
	storedBF16 bool // as config.json says, which is all that the estimate of memory can go by

	tied                      bool // the head is the embedding
	qkvBias, outBias, mlpBias bool
	qkNorm                    bool
	postNorms                 bool // what attention and the MLP add is normalised first
	normsFromZero             bool // a norm multiplies by 1 plus its weight
	gelu                      bool // the MLP gates by GELU, and not by SiLU
}

// windowOf is how many tokens a token sees in layer l, or 0 for all.
func (c Config) windowOf(l int) int {
	if c.sliding.has(l) {
		return c.window
	}
	return 0
}

// The kinds of layer in layer_types.
const fullLayer, slidingLayer = "full_attention", "sliding_attention"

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
	DType         any      `json:"dtype"`
	OlderDType    any      `json:"torch_dtype"`

	// transformers 5 writes rope_parameters; earlier versions wrote the other two.
	RopeParameters *ropeParameters `json:"rope_parameters"`
	RopeScaling    *rope           `json:"rope_scaling"`
	RopeTheta      float64         `json:"rope_theta"`

	// Only some families have these.
	LayerTypes      []string `json:"layer_types"`
	Window          int      `json:"sliding_window"`
	WindowPattern   int      `json:"sliding_window_pattern"`
	LocalRopeTheta  float64  `json:"rope_local_base_freq"`
	QueryScalar     float64  `json:"query_pre_attn_scalar"`
	GemmaActivation string   `json:"hidden_activation"`
	RopeLayers      []int    `json:"no_rope_layers"` // despite its name, 1 for a layer with a rope
	NoRopeInterval  int      `json:"no_rope_layer_interval"`

	// Read only to be refused.
	Softcap          float64        `json:"final_logit_softcapping"`
	AttentionSoftcap float64        `json:"attn_logit_softcapping"`
	Bidirectional    bool           `json:"use_bidirectional_attention"`
	Activation       string         `json:"hidden_act"`
	Dropout          float64        `json:"attention_dropout"`
	SlidingWindow    bool           `json:"use_sliding_window"`
	PartialRotary    float64        `json:"partial_rotary_factor"`
	Interleaved      bool           `json:"rope_interleaved"`
	Quantization     map[string]any `json:"quantization_config"`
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
	family, err := familyOf(text)
	if err != nil {
		return Config{}, err
	}
	f, err := family.read(text)
	if err != nil {
		return Config{}, fmt.Errorf("not a valid model configuration: %w", err)
	}
	if err := errors.Join(f.unsupported(family), f.missing()); err != nil {
		return Config{}, err
	}

	f.ContextLength = cmp.Or(f.ContextLength, 32768)
	c := Config{
		ContextLength: f.ContextLength, Vocabulary: f.Vocabulary, family: f.ModelType,
		layers: f.Layers, width: f.Width, mlpWidth: f.MLPWidth,
		heads: f.Heads, kvHeads: cmp.Or(f.KVHeads, f.Heads), headDim: cmp.Or(f.HeadDim, f.Width/f.Heads),
		normEps: *cmp.Or(f.NormEps, new(1e-6)), padToken: *cmp.Or(f.PadToken, new(-1)),
		rope: cmp.Or(f.RopeScaling, &cmp.Or(f.RopeParameters, &ropeParameters{}).rope).settled(f.RopeTheta, &f),
		tied: f.Tied, qkvBias: f.AttentionBias, outBias: f.AttentionBias,
		storedBF16: f.DType == "bfloat16" || f.DType == nil && f.OlderDType == "bfloat16",
	}
	c.queryScalar, c.embeddingScale = float64(c.headDim), 1
	if err := family.differ(&c, &f); err != nil {
		return Config{}, err
	}

	switch {
	case !c.gelu && !slices.Contains([]string{"", "silu", "swish"}, f.Activation):
		return Config{}, fmt.Errorf("hidden_act %q is not supported, only silu", f.Activation)
	case c.kvHeads < 1 || c.heads%c.kvHeads != 0:
		return Config{}, fmt.Errorf("num_key_value_heads (%d) must divide num_attention_heads (%d)", c.kvHeads, c.heads)
	case c.headDim < 2 || c.headDim%2 != 0:
		return Config{}, fmt.Errorf("head_dim must be positive and even, not %d", c.headDim)
	case c.window < 0 || c.window > math.MaxInt32:
		return Config{}, fmt.Errorf("sliding_window must be positive or null, not %d", c.window)
	case c.ContextLength < 1:
		return Config{}, fmt.Errorf("max_position_embeddings must be positive, not %d", c.ContextLength)
	}
	return c, c.rope.check()
}

func (f *configFile) unsupported(family family) error {
	var errs []error
	refuse := func(found bool, format string, args ...any) {
		if found {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	for _, name := range f.Architectures {
		refuse(!strings.HasSuffix(name, "ForCausalLM"), "architecture %q is not supported; heed needs a causal language model", name)
	}
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(f.LayerTypes))) {
		refuse(kind != fullLayer && kind != slidingLayer, "%q in layer_types is not supported", kind)
	}
	sliding := slices.Contains(f.LayerTypes, slidingLayer) || f.SlidingWindow && f.LayerTypes == nil
	refuse(sliding && !family.windows, "sliding-window attention (use_sliding_window, layer_types) is not supported for %s", f.ModelType)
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
