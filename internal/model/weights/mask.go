package weights

// This file writes and reads a weight mask: a safetensors file with one BOOL tensor for each of a model's weights,
// under the weight's Hugging Face name and in its shape, true where the weight changed.

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/nlpodyssey/safetensors"
)

const formatKey, format = "heed_mask_format", "1"

// WriteMask writes a mask with the given shapes. It calls changed once for each name, in turn, so only one tensor is in memory.
// That gives a byte for each weight, 0 or 1.
func WriteMask(w io.Writer, dims map[string][]int, changed func(name string) ([]byte, error)) error {
	out := &output{to: w, changed: changed}
	views := map[string]view{}
	for name, d := range dims {
		v := view{out: out, name: name, shape: []uint64{}, size: 1} // a scalar's shape must be [], not null
		for _, n := range d {
			v.shape, v.size = append(v.shape, uint64(n)), v.size*uint64(n)
		}
		views[name] = v
	}
	return safetensors.SerializeToWriter(views, map[string]string{formatKey: format}, out)
}

// output hands the library, through its next write, the error that a view has no way to return.
type output struct {
	to      io.Writer
	changed func(string) ([]byte, error)
	err     error
}

func (o *output) Write(data []byte) (int, error) {
	if o.err != nil {
		return 0, o.err
	}
	return o.to.Write(data)
}

type view struct {
	out   *output
	name  string
	shape []uint64
	size  uint64
}

func (v view) DType() safetensors.DType { return safetensors.BOOL }
func (v view) Shape() []uint64          { return v.shape }
func (v view) DataLen() uint64          { return v.size }

func (v view) Data() (data []byte) {
	if data, v.out.err = v.out.changed(v.name); v.out.err == nil && uint64(len(data)) != v.size {
		v.out.err = fmt.Errorf("the mask of %s has %d values, but its shape is %v", v.name, len(data), v.shape)
	}
	return data
}

// A Mask is an open mask.
type Mask struct{ file *File }

// OpenMask checks a mask's header.
func OpenMask(path string) (*Mask, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	if err := check(file); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Mask{file}, nil
}

func check(file *File) error {
	const advice = "make one with: heed diff A B --mask FILE"
	switch version, ok := file.Metadata[formatKey]; {
	case !ok:
		return fmt.Errorf("not a weight mask, since its metadata has no %s; %s", formatKey, advice)
	case version != format:
		return fmt.Errorf("the mask has format %q, and this heed reads only %q; upgrade heed, or %s", version, format, advice)
	}
	for _, t := range file.Tensors() {
		if dtype := t.TensorView.DType(); dtype != safetensors.BOOL {
			return fmt.Errorf("%s is %s, and a mask holds only BOOL; %s", t.Name, dtype, advice)
		}
	}
	return nil
}

// FitMask holds a mask against the shapes of a model's weights, and counts those that it chooses.
func FitMask(path string, want map[string][]int) (chosen int, err error) {
	file, err := OpenMask(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	const advice = "make the mask with heed diff, from two checkpoints of this model"
	have := file.Dims()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if !slices.Equal(have[name], want[name]) {
			return 0, fmt.Errorf("%s does not have %s in the shape %v; %s", path, name, want[name], advice)
		}
		for _, x := range file.Values(name) {
			chosen += int(x)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if want[name] == nil {
			return 0, fmt.Errorf("%s has %s, which the model lacks; %s", path, name, advice)
		}
	}
	if chosen == 0 {
		return 0, fmt.Errorf("%s chooses no weight, so nothing would be trained", path)
	}
	return chosen, nil
}

// Dims gives the shape of each tensor, by name.
func (f *Mask) Dims() map[string][]int {
	dims := map[string][]int{}
	for _, t := range f.file.Tensors() {
		dims[t.Name] = Dims(t.TensorView)
	}
	return dims
}

// Values is a tensor as ones and zeros, or nil if the mask has none of that name.
func (f *Mask) Values(name string) []float32 {
	t, ok := f.file.Tensor(name)
	if !ok {
		return nil
	}
	defer f.file.Evict()
	values := make([]float32, len(t.Data()))
	for i, b := range t.Data() {
		values[i] = float32(min(b, 1))
	}
	return values
}

// Close releases the file.
func (f *Mask) Close() { f.file.Close() }
