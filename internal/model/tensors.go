package model

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"unsafe"

	"github.com/gomlx/gomlx/pkg/core/dtypes/bfloat16"
	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model/weights"
)

// Tensors is a set of arrays on a device, by name: weights, their gradients, or an optimiser's moments.
type Tensors map[string]device.Array

// Names lists the tensors in a fixed order, on which the rounding of any sum over them depends.
func (t Tensors) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Free releases the tensors.
func (t Tensors) Free() {
	for _, a := range t {
		device.Free(a)
	}
}

// Write writes a safetensors file, fetching one tensor from the device at a time. It refuses to write a NaN or an infinity.
func (t Tensors) Write(d *device.Device, w io.Writer) error {
	dims := map[string][]int{}
	for name, a := range t {
		dims[name] = a.Shape().Dimensions
	}
	return WriteTensors(w, dims, func(name string) ([]float32, error) { return device.Download[float32](d, t[name]), nil })
}

// WriteTensors is [Tensors.Write] for tensors that lie elsewhere. It asks for each once, in turn.
func WriteTensors(w io.Writer, dims map[string][]int, fetch func(name string) ([]float32, error)) (err error) {
	defer device.Recover(&err)
	views := map[string]lazyView{}
	for name := range dims {
		views[name] = lazyView{weight{name, dims[name]}, safetensors.F32, func() []float32 {
			values, err := fetch(name)
			if err != nil {
				panic(err)
			}
			return values
		}}
	}
	return writeViews(views, w)
}

func writeViews(views map[string]lazyView, w io.Writer) error {
	return safetensors.SerializeToWriter(views, map[string]string{"format": "pt"}, w)
}

// ReadTensors reads a safetensors file onto a device, without the tensors to skip.
func ReadTensors(d *device.Device, path string, skip ...string) (_ Tensors, err error) {
	defer device.Recover(&err)
	file, err := weights.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t := Tensors{}
	for _, view := range file.Tensors() {
		if !slices.Contains(skip, view.Name) {
			t[view.Name] = device.Upload(d, widen(view.TensorView), weights.Dims(view.TensorView)...)
		}
	}
	return t, nil
}

// lazyView presents a tensor to the safetensors writer, and makes its values only when their turn comes.
type lazyView struct {
	weight
	dtype  safetensors.DType
	values func() []float32
}

func (v lazyView) DType() safetensors.DType { return v.dtype }
func (v lazyView) DataLen() uint64          { return v.dtype.Size() * uint64(v.size()) }

func (v lazyView) Shape() (shape []uint64) {
	for _, n := range v.dims {
		shape = append(shape, uint64(n))
	}
	return shape
}

func (v lazyView) Data() []byte {
	values := v.values()
	for _, x := range values {
		if x-x != 0 {
			panic(fmt.Errorf("%s holds %g, which would spoil the checkpoint", v.name, x))
		}
	}
	return narrow(v.name, values, v.dtype)
}

// bytesOf relies on a little-endian host, as XLA's plugins do.
func bytesOf[T float32 | bfloat16.BFloat16](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), int(unsafe.Sizeof(values[0]))*len(values))
}

// asBF16 copies a tensor that is stored in bf16, since a file need not align it.
func asBF16(view safetensors.TensorView) []bfloat16.BFloat16 {
	values := make([]bfloat16.BFloat16, weights.Size(view))
	copy(bytesOf(values), view.Data())
	return values
}

// widen copies a stored tensor as float32.
func widen(view safetensors.TensorView) []float32 {
	if err := weights.CheckDType(view); err != nil {
		panic(err)
	}
	values := make([]float32, weights.Size(view))
	weights.Widen(values, view, 0)
	return values
}
