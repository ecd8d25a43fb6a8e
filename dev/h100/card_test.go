//go:build integration

package h100

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

var layers = flag.Int("layers", 4, "the depth of the model, whose widths are Qwen3-0.6B's")

// TestMain saves the time of optimising machine code that will never run. Memory is planned before that is made.
func TestMain(m *testing.M) {
	if _, set := os.LookupEnv("XLA_FLAGS"); !set {
		os.Setenv("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_gpu_disable_gpuasm_optimizations=true")
	}
	m.Run()
}

// cudaPlugin finds JAX's plugin as heed does.
func cudaPlugin(t testing.TB) string {
	t.Setenv("VIRTUAL_ENV", filepath.Dir(filepath.Dir(os.Getenv("HEED_CUDA_PYTHON"))))
	plugins := xla.CUDAPlugins(t.Context())
	if len(plugins) == 0 {
		t.Fatal("set HEED_CUDA_PYTHON to the Python of a virtual environment that has the packages of .ci/cuda.txt")
	}
	return plugins[0]
}

// A card is the stand-in for an H100. Every job that names its plugin gets this same runtime.
type card struct {
	*xla.Runtime
	size int64
}

func newCard(t testing.TB) *card {
	headers := golden.Must(exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/gomlx/go-xla/pkg/pjrt").Output())
	path := filepath.Join(t.TempDir(), "h100.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-Wall", "-Werror", "-I", strings.TrimSpace(string(headers)), "-o", path,
		fmt.Sprintf("-DCUDA_PLUGIN=%q", cudaPlugin(t)), fmt.Sprintf("-DTARGET=%q", golden.Must(filepath.Abs("plugin/target.txtpb"))),
		"plugin/h100.c", "-ldl")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return &card{golden.Must(xla.Open(t.Context(), xla.Options{Plugin: path, Devices: 2})), 80 << 30}
}

// resize puts in a card of another size, whose count starts at 0.
func (c *card) resize(t *testing.T, bytes int64) {
	t.Setenv("H100_BYTES", fmt.Sprint(bytes))
	c.Memory()
}

// peak is the most that is in use on a new card during the work.
func (c *card) peak(t *testing.T, work func()) int64 {
	c.size++
	c.resize(t, c.size)
	before := c.Kernels.Compiled()
	work()
	t.Log(c.Kernels.Compiled()-before, "more programs compiled")
	peak, _ := c.Memory()
	return peak
}

// writeModel makes a folder with Qwen3-0.6B's widths and a small tokenizer. Its weights are a hole in their file, and so are zeros.
func writeModel(t testing.TB) string {
	dir := t.TempDir()
	fixture.Check(t, os.CopyFS(dir, os.DirFS(golden.Model("qwen3"))))
	fixture.Check(t, files.Write(filepath.Join(dir, "config.json"), files.JSON(fixture.Object{
		"model_type": "qwen3", "num_hidden_layers": *layers, "hidden_size": 1024, "intermediate_size": 3072, "head_dim": 128,
		"num_attention_heads": 16, "num_key_value_heads": 8, "vocab_size": 151936, "max_position_embeddings": 40960,
		"tie_word_embeddings": true, "dtype": "bfloat16",
	})))
	header, end := fixture.Object{}, 0
	for name, dims := range golden.Must(model.ReadConfig(dir)).Shapes() {
		size := 2
		for _, n := range dims {
			size *= n
		}
		header[name], end = fixture.Object{"dtype": "BF16", "shape": dims, "data_offsets": []int{end, end + size}}, end+size
	}
	path, text := filepath.Join(dir, weights.Single), files.JSON(header)
	fixture.Check(t, files.Write(path, append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)))
	fixture.Check(t, os.Truncate(path, int64(8+len(text)+end)))
	return dir
}
