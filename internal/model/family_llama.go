package model

// Llama, which includes SmolLM2, is the plain decoder.
var llama = family{
	defaults: `{"max_position_embeddings": 2048}`,
	differ: func(c *Config, f *configFile) error {
		c.mlpBias = f.MLPBias
		return nil
	},
}
