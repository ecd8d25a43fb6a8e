// Package xlatest gives tests the backend that heed trains on. GoMLX's pure-Go backend is no
// stand-in: it lacks some operations and gets others wrong.
package xlatest

import (
	"os"
	"testing"

	"github.com/gomlx/gomlx/backends"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla"
)

// Backend returns the CPU backend. All the tests of a binary share it, so none may finalise it.
// The first call on a machine installs the plugin.
func Backend(t testing.TB) backends.Backend { return open(t).Backend }

// Device runs kernels on [Backend].
func Device(t testing.TB) *device.Device { return open(t).Kernels }

func open(t testing.TB) *xla.Runtime {
	t.Helper()
	rt, err := xla.Open(t.Context(), xla.Options{Device: xla.CPU})
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

// CompileQuickly has XLA skip its optimisations, unless XLA_FLAGS says otherwise. Compiling takes several times as long as running
// a tiny model does. It is for TestMain, since XLA reads its flags once.
func CompileQuickly() {
	if _, set := os.LookupEnv("XLA_FLAGS"); !set {
		os.Setenv("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "+
			"--xla_cpu_parallel_codegen_split_count=1 --xla_cpu_use_fusion_emitters=false")
	}
}
