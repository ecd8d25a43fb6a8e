package xla

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"
	"github.com/gomlx/gomlx/pkg/core/graph"
)

func openCPU(t testing.TB) *Runtime {
	t.Helper()
	t.Setenv(PluginEnv, "")
	rt, err := Open(t.Context(), Options{Device: CPU})
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o777)); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error = %v, want one with %q", err, phrase)
		}
	}
}

func TestCPUIsOneXLADeviceWithSharedBuffersWhateverGoMLXIsTold(t *testing.T) {
	t.Setenv("GOMLX_BACKEND", "go")
	rt := openCPU(t)
	if b := rt.Backend; b.Name() != "xla" || b.NumDevices() != 1 || !b.HasSharedBuffers() || rt.Device != CPU {
		t.Errorf("opened %s on %s, shared buffers %v", b.Description(), rt.Device, b.HasSharedBuffers())
	}
	for _, key := range []string{"heed", "go", "xla_cpu_plugin", "pjrt"} {
		if rt.Versions()[key] == "" {
			t.Errorf("no version of %s in %v", key, rt.Versions())
		}
	}
}

func TestPluginPathMayHaveCommasAndMisleadingWords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cuda-user,nvidia.so")
	if err := os.Symlink(openCPU(t).Plugin, path); err != nil {
		t.Fatal(err)
	}
	t.Setenv(PluginEnv, path)
	rt, err := Open(t.Context(), Options{Device: Auto})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := graph.ExecOnce(rt.Backend, graph.Square, float32(3)); err != nil || got.Value() != float32(9) {
		t.Errorf("3² = %v, %v", got, err)
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(rt.Backend.Description(), "xla:"), " ")
	plugin, err := pjrt.GetPlugin(name)
	if err != nil {
		t.Fatal(err)
	}
	if rt.Device != CPU || rt.Plugin != path || !plugin.IsCPU() || plugin.IsCUDA() {
		t.Errorf("device %s, plugin %s, go-xla takes it for CPU %v, CUDA %v", rt.Device, rt.Plugin, plugin.IsCPU(), plugin.IsCUDA())
	}
	_, err = Open(t.Context(), Options{Device: CUDA})
	wantError(t, err, PluginEnv, "device is cuda", "is for cpu")
}

func TestMissingPluginIsNotExistAndTheOptionBeatsTheEnvironment(t *testing.T) {
	t.Setenv(PluginEnv, openCPU(t).Plugin)
	_, err := Open(t.Context(), Options{Plugin: "nowhere.so"})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error = %v, want fs.ErrNotExist", err)
	}
	wantError(t, err, "nowhere.so")
}

func TestFilesThatAreNoPluginAreRefused(t *testing.T) {
	dir := t.TempDir()
	library := filepath.Join(dir, "other.so")
	source := write(t, filepath.Join(dir, "other.c"), "int answer(void) { return 42; }")
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cases := map[string]string{
		dir:     "not a file",
		source:  "not a shared library",
		library: "not a PJRT plugin",
		write(t, filepath.Join(dir, "empty.so"), ""): "not a shared library",
	}
	if runtime.GOOS == "linux" {
		real, err := os.Open(openCPU(t).Plugin)
		if err != nil {
			t.Fatal(err)
		}
		defer real.Close()
		start, _ := io.ReadAll(io.LimitReader(real, 1<<20))
		cases[write(t, filepath.Join(dir, "cut.so"), string(start))] = "truncated"
	}
	for path, want := range cases {
		_, err := Open(t.Context(), Options{Plugin: path})
		wantError(t, err, path, want)
	}
}

func TestUnknownDeviceIsRefused(t *testing.T) {
	_, err := Open(t.Context(), Options{Device: "gpu"})
	wantError(t, err, `"gpu"`, "auto, cpu or cuda")
}
