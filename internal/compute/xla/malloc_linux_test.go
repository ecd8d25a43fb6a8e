package xla

import (
	"os"
	"syscall"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	_ "github.com/heed/heed/internal/compute/xla/onearena"
)

const bigBuffer = 100 << 20 // more than any arena but the main one can hold

// bigStep returns a function that fills and frees a big buffer, and counts the page faults it took.
func bigStep(t testing.TB) func() int64 {
	fill := graph.MustNewExec(openCPU(t).Backend, func(x *graph.Node) *graph.Node {
		return graph.Add(x, graph.Iota(x.Graph(), shapes.Make(dtypes.Float32, bigBuffer/4), 0))
	})
	return func() int64 {
		var before, after syscall.Rusage
		syscall.Getrusage(syscall.RUSAGE_SELF, &before)
		fill.MustExec1(float32(1)).MustFinalizeAll()
		syscall.Getrusage(syscall.RUSAGE_SELF, &after)
		return after.Minflt - before.Minflt
	}
}

func TestBigBuffersAreReusedWithoutPageFaults(t *testing.T) {
	if os.Getenv("MALLOC_ARENA_MAX") != "" {
		t.Skip("MALLOC_ARENA_MAX overrides the setting under test")
	}
	step, pages := bigStep(t), int64(bigBuffer/os.Getpagesize())
	// The heap grows by several buffers before it settles: glibc is slow to reuse aligned blocks.
	for range 40 {
		if step() < pages/2 {
			return
		}
	}
	t.Error("40 buffers in a row were faulted in afresh")
}

func BenchmarkBigBuffer(b *testing.B) {
	step, faults := bigStep(b), int64(0)
	for range 20 {
		step()
	}
	for b.Loop() {
		faults += step()
	}
	b.ReportMetric(float64(faults)/float64(b.N), "faults/op")
}
