package model

// Qwen2 adds a bias to its queries, keys and values.
var qwen2 = family{
	defaults: `{}`,
	differ: func(c *Config, _ *configFile) error {
		c.qkvBias, c.outBias = true, false
		return nil
	},
}

// Qwen3 normalises each head's queries and keys.
var qwen3 = family{
	defaults: `{"head_dim": 128}`,
	differ: func(c *Config, _ *configFile) error {
		c.qkNorm = true
		return nil
	},
}
