package export

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/model/weights"
)

// A GGUF file of version 3 is a list of keys with typed values, a list of tensors, and then the tensors' data.
// Numbers are little-endian, and each tensor's data starts at a multiple of ggufAlignment.
const (
	ggufVersion   = 3
	ggufAlignment = 32
)

// A key's value is a string, a bool, a uint32, an int32 or a float32, or a list of strings, of int32 or of float32.
type key struct {
	name  string
	value any
}

// An encoding is a way to store a tensor, by ggml's number for it.
type encoding uint32

const (
	f32  encoding = 0
	f16  encoding = 1
	q8_0 encoding = 8
	bf16 encoding = 30

	q8Block = 32 // values that share a scale
)

// A tensor's values are read only when their turn comes.
type tensor struct {
	name     string
	dims     []int // rows first
	encoding encoding
	values   func() ([]float32, error)
}

func (t tensor) bytes() int {
	n := 1
	for _, dim := range t.dims {
		n *= dim
	}
	return map[encoding]int{f32: 4 * n, f16: 2 * n, bf16: 2 * n, q8_0: n / q8Block * (2 + q8Block)}[t.encoding]
}

func writeGGUF(w io.Writer, keys []key, tensors []tensor) error {
	header := appendAll([]byte("GGUF"), uint32(ggufVersion), uint64(len(tensors)), uint64(len(keys)))
	for _, k := range keys {
		header = appendAll(header, k.name, valueType(k.value), k.value)
	}
	offset := 0
	for _, t := range tensors {
		header = appendAll(header, t.name, uint32(len(t.dims)))
		for _, dim := range slices.Backward(t.dims) {
			header = appendAll(header, uint64(dim))
		}
		header = appendAll(header, t.encoding, uint64(offset))
		offset += t.bytes() + padding(t.bytes())
	}
	if err := writePadded(w, header); err != nil {
		return err
	}
	for _, t := range tensors {
		values, err := t.values()
		if err != nil {
			return err
		}
		raw, err := t.encoding.encode(values)
		if err != nil {
			return fmt.Errorf("%s %w", t.name, err)
		}
		if err := writePadded(w, raw); err != nil {
			return err
		}
	}
	return nil
}

func padding(size int) int { return -size & (ggufAlignment - 1) }

func writePadded(w io.Writer, raw []byte) error {
	_, err := w.Write(raw)
	if err == nil {
		_, err = w.Write(make([]byte, padding(len(raw))))
	}
	return err
}

// valueType is GGUF's number for the type of a key's value.
func valueType(value any) uint32 {
	switch value.(type) {
	case uint32:
		return 4
	case int32:
		return 5
	case float32:
		return 6
	case bool:
		return 7
	case string:
		return 8
	case []string, []int32, []float32:
		return 9
	}
	panic(fmt.Sprintf("GGUF has no type for %T", value))
}

func appendAll(raw []byte, values ...any) []byte {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			raw = append(binary.LittleEndian.AppendUint64(raw, uint64(len(v))), v...)
		case []string:
			raw = appendAll(raw, valueType(""), uint64(len(v)))
			for _, item := range v {
				raw = appendAll(raw, item)
			}
		case []int32:
			raw, _ = binary.Append(appendAll(raw, valueType(int32(0)), uint64(len(v))), binary.LittleEndian, v)
		case []float32:
			raw, _ = binary.Append(appendAll(raw, valueType(float32(0)), uint64(len(v))), binary.LittleEndian, v)
		default:
			raw, _ = binary.Append(raw, binary.LittleEndian, v) // it fails only for a type with no fixed size
		}
	}
	return raw
}

// encode returns the bytes of a tensor. Its error follows the tensor's name.
func (e encoding) encode(values []float32) ([]byte, error) {
	if i := slices.IndexFunc(values, func(x float32) bool { return x-x != 0 }); i >= 0 {
		return nil, fmt.Errorf("holds %g, so the model is broken", values[i])
	}
	switch e {
	case f16:
		return weights.Narrow(values, safetensors.F16)
	case bf16:
		return weights.Narrow(values, safetensors.BF16)
	case q8_0:
		return quantise(values)
	}
	return binary.Append(nil, binary.LittleEndian, values)
}

// quantise stores each block as a scale in float16 and a signed byte for each value, with the largest at ±127.
func quantise(values []float32) ([]byte, error) {
	scales := make([]float32, len(values)/q8Block)
	for i, x := range values {
		scales[i/q8Block] = max(scales[i/q8Block], x, -x)
	}
	for i := range scales {
		scales[i] /= 127
	}
	halves, err := weights.Narrow(scales, safetensors.F16)
	if err != nil {
		return nil, err
	}
	raw := make([]byte, 0, len(halves)+len(values))
	for i, scale := range scales {
		raw = append(raw, halves[2*i:][:2]...)
		inverse := 1 / scale
		if inverse > math.MaxFloat32 { // a block of zeros, or as good as
			inverse = 0
		}
		for _, x := range values[i*q8Block:][:q8Block] {
			raw = append(raw, byte(int8(math.Round(float64(x*inverse)))))
		}
	}
	return raw, nil
}
