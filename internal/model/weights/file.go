// Package weights reads safetensors files of any architecture, without loading them.
package weights

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/nlpodyssey/safetensors"
	"golang.org/x/sys/unix"
)

// A File is a safetensors file in read-only memory. Its tensors are valid until it is closed.
type File struct {
	safetensors.SafeTensors
	Metadata map[string]string

	mapped []byte
}

// Open maps a file and checks its header.
func Open(path string) (*File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a safetensors file", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty; download or copy it again", path)
	}
	file := &File{}
	if file.mapped, err = unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	if bytes.HasPrefix(file.mapped, []byte("version https://git-lfs")) {
		file.Close()
		return nil, fmt.Errorf("%s: this is a Git LFS pointer, not the weights; run `git lfs pull`", path)
	}
	if file.SafeTensors, err = deserialize(file.mapped); err != nil {
		file.Close()
		if strings.Contains(err.Error(), "DType") { // the library has no typed errors
			return nil, fmt.Errorf("%s holds a dtype that heed can't read (%w); save the model in float32, bfloat16 or float16", path, err)
		}
		return nil, fmt.Errorf("%s: not a whole safetensors file (%w); download or copy it again", path, err)
	}
	_, header, _ := safetensors.ReadMetadata(file.mapped) // Deserialize has just read the same bytes
	file.Metadata = header.Metadata()
	return file, nil
}

// deserialize survives a header whose numbers the library trusts too far.
func deserialize(mapped []byte) (_ safetensors.SafeTensors, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return safetensors.Deserialize(mapped)
}

// Evict takes what has been read out of the process's resident memory. It can still be read again.
func (f *File) Evict() { _ = unix.Madvise(f.mapped, unix.MADV_DONTNEED) }

// Close unmaps the file, which can fail only if that was done before.
func (f *File) Close() { _ = unix.Munmap(f.mapped) }

// Dims is a tensor's shape.
func Dims(view safetensors.TensorView) (dims []int) {
	for _, n := range view.Shape() {
		dims = append(dims, int(n))
	}
	return dims
}

// Size is how many numbers a tensor holds.
func Size(view safetensors.TensorView) int { return len(view.Data()) / int(view.DType().Size()) }
