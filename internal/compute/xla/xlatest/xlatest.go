// Package xlatest gives tests the backend that heed trains on. GoMLX's pure-Go backend is no
// stand-in: it lacks some operations and gets others wrong.
package xlatest

import (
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
