//go:build !integration

package model

import (
	"testing"

	"github.com/heed/heed/internal/compute/xla/xlatest"
)

// The integration tests run the kernels as users get them, optimised.
func TestMain(m *testing.M) {
	xlatest.CompileQuickly()
	m.Run()
}
