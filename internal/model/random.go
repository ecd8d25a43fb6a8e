package model

import (
	"math/rand/v2"

	"github.com/nlpodyssey/safetensors"
)

// RandomWeights makes a model.safetensors for an untrained model: matrices drawn from a normal distribution, and norms of 1.
// It is for small models without biases, and needs no device.
func RandomWeights(c Config, seed uint64, deviation float64) ([]byte, error) {
	random, views := rand.New(rand.NewPCG(seed, 0)), map[string]safetensors.TensorView{}
	for w := range c.eachWeight {
		size, shape := 1, []uint64{}
		for _, n := range w.dims {
			size, shape = size*n, append(shape, uint64(n))
		}
		values := make([]float32, size)
		for i := range values {
			if len(w.dims) > 1 {
				values[i] = float32(deviation * random.NormFloat64())
			} else if !c.normsFromZero {
				values[i] = 1
			}
		}
		var err error
		if views[w.name], err = safetensors.NewTensorView(safetensors.F32, shape, bytesOf(values)); err != nil {
			return nil, err
		}
	}
	return safetensors.Serialize(views, map[string]string{"format": "pt"})
}
