package model

import (
	"context"
	"fmt"
	"io"

	"github.com/nlpodyssey/safetensors"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model/weights"
)

func (s *Source) merges(w weight) bool {
	return s.merged != nil && (s.merged.values[moduleOf(w)+loraA] != nil || s.merged.tokensOf(moduleOf(w)) != nil)
}

// values is one of the source's weights in float32, with what a merged adapter adds to it.
func (s *Source) values(stored storedTensors, w weight) []float32 {
	values := widen(stored[w.name])
	a := s.merged
	if !s.merges(w) {
		return values
	}
	for i, token := range a.tokensOf(moduleOf(w)) {
		copy(values[int(token)*a.width:], a.values[moduleOf(w)+tokenRows][i*a.width:][:a.width])
	}
	if a.values[moduleOf(w)+loraA] != nil {
		matrix := func(data []float32, rows, columns int) blas32.General {
			return blas32.General{Rows: rows, Cols: columns, Stride: columns, Data: data}
		}
		out, in := w.dims[0], w.dims[1]
		blas32.Gemm(blas.NoTrans, blas.NoTrans, float32(a.scale()), matrix(a.values[moduleOf(w)+loraB], out, a.Rank),
			matrix(a.values[moduleOf(w)+loraA], a.Rank, in), 1, matrix(values, out, in))
	}
	return values
}

// MergedWeight is a weight with the source's adapter added in, or nil if that leaves it alone.
func (s *Source) MergedWeight(name string) (values []float32, err error) {
	s = s.Merged()
	for w := range s.Config.eachWeight {
		if w.name == name && s.merges(w) {
			err = s.withTensors(func(stored storedTensors) error {
				values = s.values(stored, w)
				return nil
			})
		}
	}
	return values, err
}

// Plain gives the writer of each file of a Hugging Face folder, tokenizer aside, that holds the source with its adapter merged.
// The dtype is float32, bfloat16 or float16. It needs no device, and memory for one tensor.
func (s *Source) Plain(ctx context.Context, dtype string) (map[string]func(io.Writer) error, error) {
	to, ok := map[string]safetensors.DType{"float32": safetensors.F32, "bfloat16": safetensors.BF16, "float16": safetensors.F16}[dtype]
	if !ok {
		return nil, fmt.Errorf("the dtype must be float32, bfloat16 or float16, not %q", dtype)
	}
	s = s.Merged()
	config, err := exportConfig(s.files["config.json"], s.Config, dtype)
	if err != nil {
		return nil, err
	}
	files := writers(s.files)
	files["config.json"] = writer(config)
	files[weightsFile] = func(file io.Writer) (err error) {
		defer device.Recover(&err)
		return s.withTensors(func(stored storedTensors) error {
			views := map[string]lazyView{}
			for w := range s.Config.eachWeight {
				views[w.name] = lazyView{w, to, func() []float32 {
					if err := ctx.Err(); err != nil {
						panic(err)
					}
					return s.values(stored, w)
				}}
			}
			return writeViews(views, file)
		})
	}
	return files, nil
}

// EachTensor lists the name and dimensions of each of the model's weights, an adapter's aside.
func (c Config) EachTensor(yield func(name string, dims []int) bool) {
	c.eachWeight(func(w weight) bool { return yield(w.name, w.dims) })
}

// Tensor reads one of [Config.EachTensor]'s weights in float32, with the source's adapter merged.
func (s *Source) Tensor(name string, dims []int) (values []float32, err error) {
	defer device.Recover(&err)
	s = s.Merged()
	err = s.withTensors(func(stored storedTensors) error {
		values = s.values(stored, weight{name, dims})
		return nil
	})
	return values, err
}

// Shape is what another program needs to know of a decoder, besides its weights, to run it.
type Shape struct {
	Family                  string // config.json's model_type
	Layers, Width, MLPWidth int
	Heads, KVHeads, HeadDim int
	NormEps                 float64
	QueryScalar             float64 // attention's logits are divided by its root
	OutputBias              bool    // attention's output projection has a bias

	Rope, OtherRope Rope
	Window          int // the tokens that a token sees in a sliding layer; 0 for all

	// Which layers have OtherRope, and which slide.
	HasOtherRope, Slides func(layer int) bool
}

// Rope describes a rotary position embedding. The zero value is none.
type Rope struct {
	Type          string // default, linear or llama3
	Theta, Factor float64
	Divisors      []float32 // by how much each of a head's frequencies is slowed; nil if none is
}

func (r rope) describe(headDim int) Rope {
	described := Rope{Type: r.Type, Theta: r.Theta, Factor: r.Factor}
	if r.Type != "default" && r.Type != "" {
		described.Divisors = rope{Theta: r.Theta}.frequencies(headDim)
		for i, slowed := range r.frequencies(headDim) {
			described.Divisors[i] /= slowed
		}
	}
	return described
}

// Shape describes the source's decoder.
func (s *Source) Shape() Shape {
	c := s.Config
	return Shape{Family: c.family, Layers: c.layers, Width: c.width, MLPWidth: c.mlpWidth,
		Heads: c.heads, KVHeads: c.kvHeads, HeadDim: c.headDim, NormEps: c.normEps, QueryScalar: c.queryScalar, OutputBias: c.outBias,
		Rope: c.rope.describe(c.headDim), OtherRope: c.otherRope.describe(c.headDim), HasOtherRope: c.otherRopeLayers.has,
		Window: c.window, Slides: c.sliding.has}
}

func narrow(name string, values []float32, dtype safetensors.DType) []byte {
	if dtype == safetensors.F32 {
		return bytesOf(values)
	}
	raw, err := weights.Narrow(values, dtype)
	if err != nil {
		panic(fmt.Errorf("%s %w", name, err))
	}
	return raw
}
