package model

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/nlpodyssey/safetensors"
	"github.com/x448/float16"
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

// narrow rounds finite values to the nearest of a dtype, ties to even, as PyTorch does.
func narrow(name string, values []float32, dtype safetensors.DType) []byte {
	if dtype == safetensors.F32 {
		return bytesOf(values)
	}
	raw := make([]byte, 0, 2*len(values))
	for _, x := range values {
		half, infinity := weights.BF16(x), uint16(0x7f80)
		if dtype == safetensors.F16 {
			half, infinity = float16.Fromfloat32(x).Bits(), 0x7c00
		}
		if half&0x7fff == infinity {
			panic(fmt.Errorf("%s holds %g, which is too large for %s; choose a wider dtype", name, x, dtype))
		}
		raw = binary.LittleEndian.AppendUint16(raw, half)
	}
	return raw
}
