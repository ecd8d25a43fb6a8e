package device_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/gomlx/backends"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla/xlatest"
)

func TestOnlyUploadsAndDownloadsMoveBytes(t *testing.T) {
	d := device.New(xlatest.Backend(t))
	sum := d.Run("add", func(in []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Add(in[0], graph.ReduceSum(in[1], 1))}
	}, device.Upload(d, []float32{1, 2}, 2), d.Zeros(2, 1000))[0]
	if got := device.Download[float32](d, sum); !slices.Equal(got, []float32{1, 2}) {
		t.Errorf("adding zeros gave %v", got)
	}
	if up, down := d.Moved(); up != 8 || down != 8 {
		t.Errorf("%d bytes went up and %d down, want 8 and 8", up, down)
	}
}

// full is a backend that fails at every upload and compilation, which a CPU can't be made to do.
type full struct {
	backends.Backend
	err error
}

func (f full) BufferFromFlatData(backends.DeviceNum, any, shapes.Shape) (backends.Buffer, error) {
	return nil, f.err
}

func (f full) Builder(name string) backends.Builder {
	return fullBuilder{f.Backend.Builder(name), f.err}
}

type fullBuilder struct {
	backends.Builder
	err error
}

func (f fullBuilder) Compile() (backends.Executable, error) { return nil, f.err }

func failure(do func()) (err error) {
	defer device.Recover(&err)
	do()
	return nil
}

func TestRunningOutOfMemoryGivesAdvice(t *testing.T) {
	cpu := device.New(xlatest.Backend(t))
	mock := device.New(full{xlatest.Backend(t),
		errors.New("PJRT error (code=8): Out of memory while trying to allocate 8 bytes.\nBuffer 1: ...")})
	const huge = 1 << 25 // its square is beyond any address space
	for name, do := range map[string]func(){
		"an upload":     func() { device.Upload(mock, []float32{1, 2}, 2) },
		"a compilation": func() { mock.Zeros(2) },
		"a result": func() {
			device.Download[float32](cpu, cpu.Run("sum", func(in []*graph.Node) []*graph.Node {
				return []*graph.Node{graph.ReduceAllSum(in[0])}
			}, cpu.Zeros(huge, huge))[0])
		},
	} {
		text := fmt.Sprintf("%+v", failure(do))
		if !strings.HasPrefix(text, "the device is out of memory") || !strings.Contains(text, " bytes") ||
			!strings.Contains(text, "use_peft=true") ||
			strings.Contains(text, ".go:") || strings.Contains(text, "Buffer 1") {
			t.Errorf("%s: want the size and advice, and neither a stack nor a list of buffers; got %s", name, text)
		}
	}
	if got := device.Download[float32](cpu, cpu.Zeros(1)); got[0] != 0 {
		t.Errorf("afterwards the device made %v for zeros", got)
	}
}

func TestOtherFailuresStayAsTheyAre(t *testing.T) {
	cause := errors.New("PJRT error (code=3): wrong shape")
	d := device.New(full{xlatest.Backend(t), cause})
	if err := failure(func() { device.Upload(d, []float32{1}) }); err != cause {
		t.Errorf("got %v", err)
	}
}
