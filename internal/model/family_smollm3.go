package model

import "errors"

// SmolLM3 is Llama without a rope in every fourth layer.
var smolLM3 = family{
	defaults: `{"num_key_value_heads": 4, "rope_theta": 2000000, "pad_token_id": 128004, "tie_word_embeddings": true,
		"no_rope_layer_interval": 4}`,
	differ: func(c *Config, f *configFile) error {
		if f.RopeLayers == nil && f.NoRopeInterval < 1 || f.RopeLayers != nil && len(f.RopeLayers) < c.layers {
			return errors.New("no_rope_layers needs an entry for each layer, or no_rope_layer_interval must be positive")
		}
		c.mlpBias = f.MLPBias
		c.otherRope, c.otherRopeLayers = rope{}, layersWhere(c.layers, func(l int) bool {
			if f.RopeLayers == nil {
				return (l+1)%f.NoRopeInterval == 0
			}
			return f.RopeLayers[l] == 0
		})
		return nil
	},
}
