package weights

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nlpodyssey/safetensors"
)

func open(t *testing.T, data []byte) (*Mask, error) {
	path := filepath.Join(t.TempDir(), "mask.safetensors")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return OpenMask(path)
}

func TestRoundTrip(t *testing.T) {
	dims := map[string][]int{"w": {2, 2}, "scalar": nil}
	changed := map[string][]byte{"w": {1, 0, 0, 1}, "scalar": {1}}
	var out bytes.Buffer
	if err := WriteMask(&out, dims, func(name string) ([]byte, error) { return changed[name], nil }); err != nil {
		t.Fatal(err)
	}
	f, err := open(t, out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if diff := cmp.Diff(dims, f.Dims()); diff != "" {
		t.Error(diff)
	}
	for name, want := range map[string][]float32{"w": {1, 0, 0, 1}, "scalar": {1}, "absent": nil} {
		if diff := cmp.Diff(want, f.Values(name)); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestWriteReportsABadTensor(t *testing.T) {
	dims := map[string][]int{"w": {2}}
	if err := WriteMask(io.Discard, dims, func(string) ([]byte, error) { return nil, io.ErrClosedPipe }); !errors.Is(err,
		io.ErrClosedPipe) {
		t.Errorf("a tensor that failed gave %v", err)
	}
	if err := WriteMask(io.Discard, dims, func(string) ([]byte, error) { return []byte{1}, nil }); err == nil {
		t.Error("a short tensor was written")
	}
}

func TestOpenRefuses(t *testing.T) {
	file := func(dtype safetensors.DType, metadata map[string]string) []byte {
		view, _ := safetensors.NewTensorView(dtype, []uint64{2}, []byte{0, 1})
		data, _ := safetensors.Serialize(map[string]safetensors.TensorView{"w": view}, metadata)
		return data
	}
	good := file(safetensors.BOOL, map[string]string{formatKey: format})
	for want, data := range map[string][]byte{
		"not a weight mask": file(safetensors.BOOL, nil),
		`format "2"`:        file(safetensors.BOOL, map[string]string{formatKey: "2"}),
		"w is U8":           file(safetensors.U8, map[string]string{formatKey: format}),
		"not a whole":       good[:len(good)-1],
		"is empty":          nil,
	} {
		if _, err := open(t, data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
