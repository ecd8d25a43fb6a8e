package xla

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"
)

// withoutPython hides the machine's own Python environments, and returns the new home and PATH.
func withoutPython(t *testing.T) string {
	dir := t.TempDir()
	for name, value := range map[string]string{"VIRTUAL_ENV": "", "CONDA_PREFIX": "", PluginEnv: "", "PATH": dir, "HOME": dir} {
		t.Setenv(name, value)
	}
	return dir
}

func jaxPlugin(t *testing.T, prefix, pkg string) string {
	return write(t, filepath.Join(prefix, "lib/python3.12/site-packages/jax_plugins", pkg, "xla_cuda_plugin.so"), "a stand-in")
}

func TestCUDAPluginsAreFoundInOrderAndOnce(t *testing.T) {
	home := withoutPython(t)
	venv, conda, system := filepath.Join(home, "my [venv]"), filepath.Join(home, "conda"), filepath.Join(home, "usr")
	t.Setenv("VIRTUAL_ENV", venv)
	t.Setenv("CONDA_PREFIX", conda)
	write(t, filepath.Join(home, "python3"), "#!/bin/sh\nprintf '%s/lib/python3.12/site-packages\\n' \"$VIRTUAL_ENV\" \"$HOME/usr\"\n")
	want := []string{
		jaxPlugin(t, venv, "xla_cuda13"),
		jaxPlugin(t, venv, "xla_cuda12"),
		jaxPlugin(t, conda, "xla_cuda13"),
		jaxPlugin(t, system, "xla_cuda12"),
		jaxPlugin(t, filepath.Join(home, ".local"), "xla_cuda13"),
	}
	if got := CUDAPlugins(t.Context()); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAGPUIsNeverTradedForTheCPUInSilence(t *testing.T) {
	cpu := openCPU(t).Plugin
	home := withoutPython(t)
	hasGPU := func() bool { return true }

	_, err := Open(t.Context(), Options{Device: CUDA})
	wantError(t, err, `pip install "jax[cuda13]"`, "xla_plugin")
	_, err = open(t.Context(), Options{}, hasGPU)
	wantError(t, err, "jax[cuda13]", "device=cpu")

	broken := jaxPlugin(t, filepath.Join(home, ".local"), "xla_cuda12")
	_, err = open(t.Context(), Options{}, hasGPU)
	wantError(t, err, broken, "nvidia-smi", "device=cpu")

	notices := 0
	if _, err := open(t.Context(), Options{Plugin: cpu, Notify: func(string) { notices++ }}, hasGPU); err != nil || notices != 1 {
		t.Errorf("a CPU plugin beside a GPU gave %d notices and error %v", notices, err)
	}
}

func TestCUDAVisibleDevicesHidesGPUs(t *testing.T) {
	root := fstest.MapFS{"dev/nvidia0": {}, "dev/nvidiactl": {}, "dev/nvidia-uvm": {}}
	for value, want := range map[string]int{"0": 1, "0,1": 1, "0,-1": 1, "GPU-8f2c": 1, "MIG-41b3": 1, "": 0, "-1": 0, "-1,0": 0,
		"NoDevFiles": 0} {
		t.Setenv("CUDA_VISIBLE_DEVICES", value)
		if got := gpusIn(root); len(got) != want {
			t.Errorf("CUDA_VISIBLE_DEVICES=%q: %v, want %d", value, got, want)
		}
	}
}

// denying fails to open the files that it has an error for.
type denying struct {
	fstest.MapFS
	errs map[string]error
}

func (d denying) Open(name string) (fs.File, error) {
	if err := d.errs[name]; err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return d.MapFS.Open(name)
}

func TestOtherJobsGPUsDoNotCount(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	os.Unsetenv("CUDA_VISIBLE_DEVICES")
	root := denying{
		fstest.MapFS{"dev/nvidia0": {}, "dev/nvidia1": {}, "dev/nvidia2": {}},
		map[string]error{"dev/nvidia0": syscall.EPERM, "dev/nvidia2": syscall.EACCES},
	}
	if got, want := gpusIn(root), []string{"/dev/nvidia1", "/dev/nvidia2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
