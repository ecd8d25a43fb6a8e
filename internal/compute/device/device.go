// Package device runs small compiled functions, kernels, on arrays that stay in a device's memory.
//
// Like GoMLX it reports failure by panicking, which keeps numerical code readable; every exported function
// built on it defers [Recover]. Device memory is invisible to Go's collector, so arrays are freed by hand.
// Those that an error strands are left to the collector's finalisers.
package device

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomlx/gomlx/backends"
	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/dtypes/bfloat16"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"
	"github.com/gomlx/gomlx/pkg/core/tensors"
)

// Array is an immutable value in the device's memory.
type Array = *tensors.Tensor

// Device compiles each kernel once for each set of input shapes. It is safe for concurrent use.
type Device struct {
	NativeProducts bool // whether graphs may call the matrix product of package native; set before any use

	*client
	number backends.DeviceNum
	copies *copies // nil unless it is one of several: see peers.go
}

// client is what the devices of one backend share.
type client struct {
	backend   backends.Backend
	mu        sync.Mutex
	kernels   map[signature]*graph.Graph
	compiling time.Duration

	uploaded, downloaded atomic.Int64 // bytes
	executions, uploads  atomic.Int64
	executing            atomic.Int64 // nanoseconds
}

type signature struct {
	key    any
	shapes string
}

// New wraps a backend's first device.
func New(backend backends.Backend) *Device {
	return &Device{client: &client{backend: backend, kernels: map[signature]*graph.Graph{}}}
}

// Run applies a kernel to the inputs. The key is any comparable value that, with the inputs' shapes,
// determines the graph that build makes: whatever else build captures is baked in by the first call.
func (d *Device) Run(key any, build func(in []*graph.Node) []*graph.Node, inputs ...Array) []Array {
	return d.Update(key, build, 0, inputs...)
}

// Update is [Device.Run] for a kernel whose first n outputs take over the memory of its first n inputs, so that what it leaves
// unchanged is not copied. Those inputs are gone afterwards, even if the kernel fails.
func (d *Device) Update(key any, build func(in []*graph.Node) []*graph.Node, n int, inputs ...Array) []Array {
	var text []byte
	for _, a := range inputs {
		text = appendShape(text, a.Shape())
	}
	g := d.kernel(signature{key, string(text)}, func(g *graph.Graph) []*graph.Node {
		parameters := make([]*graph.Node, len(inputs))
		for i, a := range inputs {
			parameters[i] = graph.Parameter(g, "in"+strconv.Itoa(i), a.Shape())
		}
		alias(g, n)
		return build(parameters)
	})
	return d.execute(g, n, inputs)
}

// execute runs a compiled kernel, and gives it the first n inputs to keep.
func (d *Device) execute(g *graph.Graph, n int, inputs []Array) []Array {
	buffers, donated := make([]backends.Buffer, len(inputs)), make([]bool, len(inputs))
	for i, a := range inputs {
		if donated[i] = i < n; donated[i] {
			buffers[i] = must(a.DonateBuffer(d.backend, d.number))
		} else {
			buffers[i] = d.buffer(d.here(a))
		}
	}
	d.executions.Add(1)
	defer func(began time.Time) { d.executing.Add(int64(time.Since(began))) }(time.Now())
	return g.RunWithBuffers(buffers, donated, d.number)
}

type zerosKey struct{}

// Zeros makes float32 zeros on the device itself, so that nothing crosses from the host.
func (d *Device) Zeros(dims ...int) Array {
	shape := shapes.Make(dtypes.Float32, dims...)
	return d.execute(d.kernel(signature{zerosKey{}, string(appendShape(nil, shape))}, func(g *graph.Graph) []*graph.Node {
		return []*graph.Node{graph.Zeros(g, shape)}
	}), 0, nil)[0]
}

func appendShape(text []byte, shape shapes.Shape) []byte {
	text = append(text, ';', byte(shape.DType))
	for _, n := range shape.Dimensions {
		text = append(strconv.AppendInt(text, int64(n), 10), ',')
	}
	return text
}

func (d *Device) kernel(sig signature, build func(*graph.Graph) []*graph.Node) *graph.Graph {
	d.mu.Lock()
	defer d.mu.Unlock()
	g := d.kernels[sig]
	if g == nil {
		began := time.Now()
		g = graph.NewGraph(d.backend, "kernel")
		g.Compile(build(g)...)
		d.kernels[sig] = g
		d.compiling += time.Since(began)
	}
	return g
}

// Compiled is the number of kernels compiled so far.
func (d *Device) Compiled() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.kernels)
}

// Compiling is the time that compiling has taken so far.
func (d *Device) Compiling() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.compiling
}

// Moved is how many bytes have crossed so far, from the host and to it.
func (d *Device) Moved() (uploaded, downloaded int64) { return d.uploaded.Load(), d.downloaded.Load() }

// Calls is how many kernels have run so far, and how many arrays have gone up. The host waits for each.
func (d *Device) Calls() (executions, uploads int64) { return d.executions.Load(), d.uploads.Load() }

// Executing is the time that running kernels has taken so far.
func (d *Device) Executing() time.Duration { return time.Duration(d.executing.Load()) }

// Upload copies values to the device. With no dims it makes a scalar.
func Upload[T float32 | int32 | bfloat16.BFloat16](d *Device, values []T, dims ...int) Array {
	shape := shapes.Make(dtypes.FromGenericsType[T](), dims...)
	d.uploaded.Add(int64(shape.Memory()))
	d.uploads.Add(1)
	return must(tensors.FromBuffer(d.backend, must(d.backend.BufferFromFlatData(d.number, values, shape))))
}

// Download copies an array to the host.
func Download[T float32 | int32](d *Device, a Array) []T {
	values := make([]T, a.Size())
	DownloadTo(d, a, values)
	return values
}

// DownloadTo is [Download] into values, which has the array's size.
func DownloadTo[T float32 | int32](d *Device, a Array, values []T) {
	d.downloaded.Add(int64(a.Shape().Memory()))
	if err := d.backend.BufferToFlatData(d.buffer(a), values); err != nil {
		panic(err)
	}
}

// View is a float32 array's own memory, until it is freed. The device must be a CPU.
func (d *Device) View(a Array) []float32 {
	return must(d.backend.BufferData(d.buffer(a))).([]float32)
}

// Blank makes float32 zeros on a CPU, which may be filled in through [Device.View] until a kernel reads them.
func (d *Device) Blank(dims ...int) Array {
	buffer, _, err := d.backend.NewSharedBuffer(d.number, shapes.Make(dtypes.Float32, dims...))
	if err != nil {
		panic(err)
	}
	return must(tensors.FromBuffer(d.backend, buffer))
}

// Free releases arrays. Nil and already freed ones are passed over.
func Free(arrays ...Array) {
	for _, a := range arrays {
		if a != nil {
			a.MustFinalizeAll()
		}
	}
}

// Replace frees the array at each place, and puts the next of arrays there.
func Replace(arrays []Array, places ...*Array) {
	for i, place := range places {
		Free(*place)
		*place = arrays[i]
	}
}

// Recover, when deferred, turns a panic into *err. If the device ran out of memory, that says what to change.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = advise(cause)
	default:
		*err = errors.New(fmt.Sprint(cause))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
