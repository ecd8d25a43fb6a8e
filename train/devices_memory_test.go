package train

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gomlx/gomlx/backends"
	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/golden"
)

// watched is a backend that keeps account, below all of heed's code, of the arrays that have the shape of a watched matrix.
type watched struct {
	backends.Backend
	mu       sync.Mutex
	matrices map[string][]int
	held     map[backends.Buffer]holding
	account

	copiesLeft atomic.Int64 // the copy that brings this to 0 fails
}

type holding struct {
	device backends.DeviceNum
	bytes  int64
}

// An account is in bytes.
type account struct {
	now, peak    [4]int64 // on each device
	host, copied int64    // moved to or from the host, and between devices
}

var watcher = &watched{held: map[backends.Buffer]holding{}}

var startWatcher sync.Once

// virtualDevices puts the watcher under the client that all jobs on a few devices share.
func virtualDevices(t *testing.T) {
	startWatcher.Do(func() {
		rt := golden.Must(xla.Open(t.Context(), xla.Options{Device: xla.CPU, Devices: 2}))
		native := rt.Kernels.NativeProducts
		watcher.Backend, rt.Kernels = rt.Backend, device.New(watcher)
		rt.Kernels.NativeProducts = native
	})
}

func (w *watched) note(buffer backends.Buffer, do func(bytes int64)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.matrices == nil {
		return
	}
	shape := golden.Must(w.BufferShape(buffer))
	for _, dims := range w.matrices {
		if len(dims) == 2 && shape.DType != dtypes.Int32 && slices.Equal(dims, shape.Dimensions) {
			do(int64(shape.Memory()))
			return
		}
	}
}

// BufferDeviceNum is asked of every new array.
func (w *watched) BufferDeviceNum(buffer backends.Buffer) (backends.DeviceNum, error) {
	n, err := w.Backend.BufferDeviceNum(buffer)
	w.note(buffer, func(bytes int64) {
		w.held[buffer], w.now[n] = holding{n, bytes}, w.now[n]+bytes
		w.peak[n] = max(w.peak[n], w.now[n])
	})
	return n, err
}

func (w *watched) BufferFinalize(buffer backends.Buffer) error {
	w.note(buffer, func(int64) {
		w.now[w.held[buffer].device] -= w.held[buffer].bytes
		delete(w.held, buffer)
	})
	return w.Backend.BufferFinalize(buffer)
}

func (w *watched) BufferCopyToDevice(buffer backends.Buffer, to backends.DeviceNum) (backends.Buffer, error) {
	if w.copiesLeft.Add(-1) == 0 {
		return nil, errors.New("PJRT error (code=8): no room for a copy")
	}
	w.note(buffer, func(bytes int64) { w.copied += bytes })
	return w.Backend.BufferCopyToDevice(buffer, to)
}

func (w *watched) BufferToFlatData(buffer backends.Buffer, flat any) error {
	w.note(buffer, func(bytes int64) { w.host += bytes })
	return w.Backend.BufferToFlatData(buffer, flat)
}

func (w *watched) BufferFromFlatData(to backends.DeviceNum, flat any, shape shapes.Shape) (backends.Buffer, error) {
	buffer, err := w.Backend.BufferFromFlatData(to, flat, shape)
	w.note(buffer, func(bytes int64) { w.host += bytes })
	return buffer, err
}

// lap returns the account since the last lap.
func (w *watched) lap() account {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.account
	w.account = account{now: w.now, peak: w.now}
	return last
}

// watchUpdate gives the accounts of loading a job on three devices, and of its first update.
func watchUpdate(t *testing.T, job *configs.Job, keepsCopies bool) (loading, update account) {
	watcher.matrices = golden.Must(model.ReadConfig(job.Model)).Shapes()
	defer func() { watcher.matrices = nil }()
	watcher.lap()
	lap := func(g *ranks.Group) account {
		return golden.Must(ranks.Once(g, func() (account, error) { return watcher.lap(), nil }))
	}
	check(t, ranks.Alone().Split(3, func(g *ranks.Group) error {
		s := golden.Must(openSession(t.Context(), g, job, options{log: io.Discard}))
		s.inputs.KeepsCopies = keepsCopies
		first := lap(g)
		golden.Must(s.method.update(t.Context()))
		golden.Must(0, g.Barrier())
		if second := lap(g); g.Leads() {
			loading, update = first, second
		}
		return s.close()
	}))
	if left := watcher.lap().now; left != [4]int64{} {
		t.Errorf("%v bytes were not freed", left)
	}
	return loading, update
}

// deepLlama is the tiny llama with enough layers that a device's share is far more than one of them.
func deepLlama(t *testing.T) (dir string, shape model.Config) {
	dir = t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(golden.Model("llama"))))
	config := filepath.Join(dir, "config.json")
	writeFile(t, config, strings.Replace(readLines(config)[0], `"num_hidden_layers":2`, `"num_hidden_layers":24`, 1))
	shape = golden.Must(model.ReadConfig(dir))
	check(t, os.WriteFile(filepath.Join(dir, "model.safetensors"), golden.Must(model.RandomWeights(shape, 1, 0.02)), 0o644))
	return dir, shape
}

// This test is not parallel, since it watches the devices that the others use.
func TestDevicesHoldWhatIsEstimatedAndSendNothingThroughTheHost(t *testing.T) {
	dir, shape := deepLlama(t)
	n := shape.Parameters()
	model4 := 4 * int64(n)
	job := func() *configs.Job {
		return newJob(t, on(t, 3, "model_name_or_path="+dir, "per_device_train_batch_size=1", "num_processes=3",
			"dataset_name="+shortRows(t), "task_perturbation.weight=0.3", "task_perturbation.margin=1")...)
	}
	for _, keepsCopies := range []bool{false, true} {
		loading, update := watchUpdate(t, job(), keepsCopies)
		work := model.Workload{Trained: n, Beside: n, Shards: 3, Devices: 3, KeepsCopies: keepsCopies}
		estimate := shape.Outline(model.Options{}).Memory(work)
		atRest, peak := estimate.Weights+estimate.Moments, estimate.Weights+estimate.Moments+estimate.Gradients+estimate.Copies
		t.Logf("estimated %d and %d; held %v and %v; one device would hold %d", atRest, peak, loading.now, update.peak, 5*model4)
		for d := range 3 {
			golden.Near(t, "the bytes at rest", float64(loading.now[d]), float64(atRest), 0.03*float64(atRest))
			golden.Near(t, "the peak", float64(update.peak[d]), float64(peak), 0.08*float64(peak))
		}
		// Two devices fetch each weight for the reference's pass and the policy's two, and send its gradient back.
		if loading.host < model4 || update.host != 0 || update.copied < 7*model4 || update.copied > 9*model4 {
			t.Errorf("%d bytes crossed the host in loading and %d in the update, and %d went between devices; the model has %d",
				loading.host, update.host, update.copied, model4)
		}
	}
}

func TestDecodingCopiesEachWeightOnce(t *testing.T) {
	job := newGRPOJob(t, on(t, 3, "per_device_train_batch_size=2", "env.max_steps=2")...) // with no reward, and so no backward pass
	model4 := 4 * int64(golden.Must(model.ReadConfig(job.Model)).Parameters())
	if _, update := watchUpdate(t, job, false); update.host != 0 || update.copied < model4 || update.copied > 2*model4 {
		t.Errorf("%d bytes crossed the host, and %d went between devices; the model has %d", update.host, update.copied, model4)
	}
}

func TestRunningOutOfMemoryOnOneDeviceStopsAll(t *testing.T) {
	for _, at := range []int64{1, 60, 110} { // in copies of weights and of gradients, going forward and backward
		job := newJob(t, on(t, 3, "max_steps=2", "per_device_train_batch_size=1", "gradient_accumulation_steps=2",
			"dataset_name="+shortRows(t))...)
		watcher.copiesLeft.Store(at)
		wantError(t, SFT(t.Context(), job, WithLog(io.Discard)), "out of memory", "no room for a copy")
	}
}
