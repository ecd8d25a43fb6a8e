package xla

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// listSitePackages prints the interpreter's import path, without the working folder.
const listSitePackages = `import sys; print("\n".join(p for p in sys.path if p))`

// openCUDA opens the first CUDA plugin that starts: a driver too old for CUDA 13 may run CUDA 12.
func (o Options) openCUDA(ctx context.Context) (*Runtime, error) {
	plugins := CUDAPlugins(ctx)
	if len(plugins) == 0 {
		return nil, errors.New(`no CUDA plugin for XLA was found. Run pip install "jax[cuda13]" ("jax[cuda12]" for a driver older than 580) ` +
			"and keep that Python environment active, or set xla_plugin to the path of its xla_cuda_plugin.so")
	}
	var failures []error
	for _, path := range plugins {
		rt, err := o.openGiven(path, CUDA)
		if err == nil {
			return rt, nil
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("%v\nCheck that nvidia-smi lists a GPU, that CUDA_VISIBLE_DEVICES does not hide it, "+
		"and that the driver suits the plugin (jax[cuda13] needs 580 or newer)",
		errors.Join(failures...))
}

// CUDAPlugins lists the plugins of installed jax[cuda13] and jax[cuda12] packages, best first: the
// active virtual or conda environment, the python3 on PATH, then the user's own packages. They are
// used in place, because they find NVIDIA's libraries by paths relative to themselves.
func CUDAPlugins(ctx context.Context) []string {
	sites := append(sitePackages(os.Getenv("VIRTUAL_ENV")), sitePackages(os.Getenv("CONDA_PREFIX"))...)
	sites = append(sites, pythonPath(ctx)...)
	if home, err := os.UserHomeDir(); err == nil {
		sites = append(sites, sitePackages(filepath.Join(home, ".local"))...)
	}
	var plugins []string
	seen := map[string]bool{}
	for _, site := range sites {
		for _, pkg := range []string{"xla_cuda13", "xla_cuda12"} {
			path := filepath.Join(site, "jax_plugins", pkg, "xla_cuda_plugin.so")
			if real, err := filepath.EvalSymlinks(path); err == nil && !seen[real] {
				seen[real] = true
				plugins = append(plugins, path)
			}
		}
	}
	return plugins
}

// sitePackages lists the package folders of the Python installation at prefix.
func sitePackages(prefix string) (sites []string) {
	if prefix == "" {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Join(prefix, "lib")) // no such folder, no packages
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "python3") {
			sites = append(sites, filepath.Join(prefix, "lib", entry.Name(), "site-packages"))
		}
	}
	return sites
}

// pythonPath asks python3 where it imports from. It imports no JAX, which would take seconds.
func pythonPath(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "python3", "-c", listSitePackages)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}
