// Package xla opens the XLA runtime that heed computes on.
//
// XLA comes as a plugin, a shared library with a C interface (PJRT), one for each kind of device.
// [Open] chooses the device, finds or installs its plugin, loads it and hands it to GoMLX. It never
// settles for something slower than what was asked for or what the machine has: it fails, and says
// what to mend.
//
// Opening a runtime also changes two things for the whole process: GoMLX's matmul gradient
// (matmul.go) and the C allocator's settings (malloc_linux.go).
package xla

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/gomlx/gomlx/backends"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/hub/download"
)

// The values of [Options.Device].
const (
	Auto = "auto"
	CPU  = "cpu"
	CUDA = "cuda"
)

// PluginEnv names the environment variable that stands in for [Options.Plugin].
const PluginEnv = "HEED_XLA_PLUGIN"

// Options say what to open. The zero value takes the best device there is.
type Options struct {
	Device string       // auto (or empty), cpu or cuda
	Plugin string       // the path of a plugin, to use instead of looking for one
	Notify func(string) // told of downloads and waits; may be nil

	Devices     int     // how many to start, if there are so many; 0 is 1. A CPU's are virtual
	MemoryShare float64 // of a GPU's memory, that is reserved; 0 is 0.9. A process keeps the share that it first asks for
}

// Runtime is an open device.
type Runtime struct {
	Backend backends.Backend
	Kernels *device.Device // runs kernels on Backend
	Device  string         // cpu or cuda
	Plugin  string         // the path of the loaded plugin
	PJRT    string         // the version of the interface that the plugin speaks
}

// Open returns a runtime on the device that o asks for. A plugin path that leads nowhere gives an
// error that matches fs.ErrNotExist.
func Open(ctx context.Context, o Options) (*Runtime, error) {
	return open(ctx, o, func() bool { return len(GPUs()) > 0 })
}

func open(ctx context.Context, o Options, hasGPU func() bool) (*Runtime, error) {
	device := cmp.Or(o.Device, Auto)
	if device != Auto && device != CPU && device != CUDA {
		return nil, fmt.Errorf("unknown device %q: use auto, cpu or cuda", device)
	}
	client := download.NewClient(o.Notify)
	if path := cmp.Or(o.Plugin, os.Getenv(PluginEnv)); path != "" {
		rt, err := o.openGiven(path, device)
		if err != nil && o.Plugin == "" {
			return nil, fmt.Errorf("$%s: %w", PluginEnv, err)
		}
		if err == nil && device == Auto && rt.Device == CPU && hasGPU() {
			client.Notify("this machine has an NVIDIA GPU, but the XLA plugin " + path + " is for the CPU: running on the CPU")
		}
		return rt, err
	}
	if device == CUDA {
		return o.openCUDA(ctx)
	}
	if device == Auto && hasGPU() {
		rt, err := o.openCUDA(ctx)
		if err != nil {
			return nil, fmt.Errorf("this machine has an NVIDIA GPU, but heed can't use it: %w\nTo train on the CPU instead, set device=cpu",
				err)
		}
		return rt, nil
	}
	path, err := installCPU(ctx, client)
	if err != nil {
		return nil, err
	}
	return o.load(path, CPU)
}

// openGiven opens a plugin that the user named, asking the plugin itself what device it drives.
func (o Options) openGiven(path, device string) (*Runtime, error) {
	actual, err := o.deviceOf(path)
	if err != nil {
		return nil, err
	}
	if device != Auto && device != actual {
		return nil, fmt.Errorf("device is %s, but the XLA plugin %s is for %s: change device, or name another plugin or none", device, path,
			actual)
	}
	return o.load(path, actual)
}
