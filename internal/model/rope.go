package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// rope describes the rotary position embedding, under config.json's names. The zero value rotates nothing.
type rope struct {
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
	Theta   float64 `json:"rope_theta"`
	Partial float64 `json:"partial_rotary_factor"`

	// A linear rope is slowed down by Factor. Llama 3 does that to the long wavelengths only,
	// and blends those between Low and High turns per OriginalLength.
	Factor         float64 `json:"factor"`
	Low            float64 `json:"low_freq_factor"`
	High           float64 `json:"high_freq_factor"`
	OriginalLength float64 `json:"original_max_position_embeddings"`
}

// ropeParameters is one rope, or one for each kind of layer.
type ropeParameters struct {
	rope
	Full    *rope `json:"full_attention"`
	Sliding *rope `json:"sliding_attention"`
}

// settled fills in what the rope leaves to config.json's other keys, or to transformers' defaults.
func (r rope) settled(theta float64, f *configFile) rope {
	r.Theta, r.Type = cmp.Or(r.Theta, theta, 10000), cmp.Or(r.Type, r.OldType, "default")
	r.Partial, r.OriginalLength = cmp.Or(r.Partial, f.PartialRotary, 1), cmp.Or(r.OriginalLength, float64(f.ContextLength))
	return r
}

func (r rope) check() error {
	switch {
	case r.Type != "default" && r.Type != "linear" && r.Type != "llama3":
		return fmt.Errorf("rope_type %q is not supported, only default, linear and llama3", r.Type)
	case r.Type == "linear" && r.Factor <= 0:
		return errors.New("linear rope needs a positive factor")
	case r.Partial != 1:
		return fmt.Errorf("partial_rotary_factor %g is not supported", r.Partial)
	case r.Theta <= 0:
		return fmt.Errorf("rope_theta must be positive, not %g", r.Theta)
	case r.Type == "llama3" && (r.Factor <= 0 || r.Low <= 0 || r.High <= r.Low):
		return errors.New("llama3 rope needs a positive factor, and 0 < low_freq_factor < high_freq_factor")
	}
	return nil
}

// frequencies gives the angle per position of each pair of a head's dimensions.
// It rounds to float32 where transformers does: at position 2,000, one unit of rounding moves an angle by 1e-4.
func (r rope) frequencies(headDim int) []float32 {
	out := make([]float32, headDim/2)
	if r == (rope{}) {
		return out
	}
	for i := range out {
		exponent := float32(2*i) / float32(headDim)
		out[i] = 1 / float32(math.Pow(r.Theta, float64(exponent)))
		switch r.Type {
		case "linear":
			out[i] /= float32(r.Factor)
		case "llama3":
			frequency := float64(out[i])
			turns := r.OriginalLength * frequency / (2 * math.Pi)
			keep := min(max((turns-r.Low)/(r.High-r.Low), 0), 1)
			out[i] = float32(frequency * (keep + (1-keep)/r.Factor))
		}
	}
	return out
}

// table gives the cosines and sines for the positions, each [positions, headDim/2].
func (r rope) table(positions []int32, headDim int) (cos, sin []float32) {
	frequencies := r.frequencies(headDim)
	for _, position := range positions {
		for _, frequency := range frequencies {
			s, c := math.Sincos(float64(float32(position) * frequency))
			cos, sin = append(cos, float32(c)), append(sin, float32(s))
		}
	}
	return cos, sin
}
