package model

import "errors"

// Mistral has no biases, and may have a sliding window in every layer.
var mistral = family{
	defaults: `{"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096}`,
	windows:  true,
	differ: func(c *Config, f *configFile) error {
		if f.LayerTypes != nil {
			return errors.New("a mistral model with layer_types (Ministral) is not supported")
		}
		c.qkvBias, c.outBias = false, false
		c.window, c.sliding = f.Window, layersWhere(c.layers, func(int) bool { return true })
		return nil
	},
}
