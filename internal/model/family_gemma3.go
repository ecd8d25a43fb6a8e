package model

import (
	"cmp"
	"errors"
	"math"
)

// Gemma 3's text models, FunctionGemma among them, have a sliding window, with a rope of its own, in five layers of six.
// They also normalise what each block adds, store a norm's weight less 1, scale the embeddings up, and gate by GELU.
var gemma3 = family{
	defaults: `{"max_position_embeddings": 131072, "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256,
		"sliding_window": 4096, "sliding_window_pattern": 6, "rope_theta": 1000000, "rope_local_base_freq": 10000,
		"hidden_activation": "gelu_pytorch_tanh", "pad_token_id": 0, "tie_word_embeddings": true}`,
	windows: true,
	differ: func(c *Config, f *configFile) error {
		switch {
		case f.Softcap != 0 || f.AttentionSoftcap != 0:
			return errors.New("final_logit_softcapping and attn_logit_softcapping are not supported")
		case f.Bidirectional:
			return errors.New("use_bidirectional_attention is not supported; heed needs a causal language model")
		case f.GemmaActivation != "gelu_pytorch_tanh":
			return errors.New("a hidden_activation other than gelu_pytorch_tanh is not supported")
		case !(f.QueryScalar > 0):
			return errors.New("query_pre_attn_scalar must be positive")
		case f.LayerTypes == nil && f.WindowPattern < 1 || f.LayerTypes != nil && len(f.LayerTypes) != c.layers:
			return errors.New("layer_types needs an entry for each layer, or sliding_window_pattern must be positive")
		}
		c.qkNorm, c.postNorms, c.normsFromZero, c.gelu = true, true, true, true
		c.queryScalar, c.embeddingScale = f.QueryScalar, math.Sqrt(float64(c.width))
		c.window, c.sliding = f.Window, layersWhere(c.layers, func(l int) bool {
			if f.LayerTypes == nil {
				return (l+1)%f.WindowPattern != 0
			}
			return f.LayerTypes[l] == slidingLayer
		})
		byKind := cmp.Or(f.RopeParameters, &ropeParameters{})
		full := cmp.Or(byKind.Full, &rope{})
		c.rope = cmp.Or(f.RopeScaling, full).settled(cmp.Or(full.Theta, f.RopeTheta), f)
		c.otherRope, c.otherRopeLayers = cmp.Or(byKind.Sliding, &rope{}).settled(f.LocalRopeTheta, f), c.sliding
		return c.otherRope.check()
	},
}
