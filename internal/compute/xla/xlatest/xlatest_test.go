package xlatest

import (
	"testing"

	"github.com/gomlx/gomlx/pkg/core/graph"
)

func TestBackendComputesAndIsShared(t *testing.T) {
	backend := Backend(t)
	got, err := graph.ExecOnce(backend, graph.Square, float32(3))
	if err != nil || got.Value() != float32(9) {
		t.Fatalf("3² = %v, %v", got, err)
	}
	if Backend(t) != backend {
		t.Error("the second call opened another backend")
	}
}
