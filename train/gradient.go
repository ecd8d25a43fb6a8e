package train

// This file sums an update's gradient over its backward passes and over the ranks.
//
// A rank hands over each part of the model as a backward pass leaves it, and a goroutine of its own takes that to the owners while the
// pass goes on: from device to device within the process, and then by MPI. Where a device has no room for a whole gradient,
// it hands over in every pass, and else only in its last.

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/gomlx/gomlx/pkg/core/graph"
	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// gradient is one rank's view of an update's gradient.
type gradient struct {
	*shards
	everyPass bool

	local model.Tensors            // what this rank's passes add to, until it is handed over
	sums  map[string]*device.Array // of what the process's ranks have handed over, each on its holder; nil is zero

	begin func(part int) // is told as a backward pass comes to each part, if the rank is not alone
}

// A handover is one part of the model with a rank's gradient for it.
type handover struct {
	part  int
	grads model.Tensors // empty if the rank had no pass to make
	last  bool          // the rank adds no more to this part
}

func newGradient(s *shards, everyPass bool) (_ *gradient, err error) {
	g := &gradient{shards: s, everyPass: everyPass, local: model.Tensors{}}
	g.sums, err = ranks.Once(s.group, func() (map[string]*device.Array, error) {
		sums := map[string]*device.Array{}
		for _, w := range slices.Concat(s.trained...) {
			sums[w.Name] = new(device.Array)
		}
		return sums, nil
	})
	return g, err
}

// accumulate calls backward with each of this rank's items, to make one backward pass that adds to grads.
// All ranks call it together. Their group is in use until it returns.
func accumulate[T any](g *gradient, items []T, backward func(item T, grads model.Tensors) error) (err error) {
	defer device.Recover(&err)
	if g.group.Size == 1 {
		for part := range g.parts {
			g.zero(part)
		}
		for _, item := range items {
			if err := backward(item, g.local); err != nil {
				return err
			}
		}
		return nil
	}

	waited := g.group.Waited
	idle, err := g.handOver(len(items), func(i int) error { return backward(items[i], g.local) })
	if err != nil {
		return err
	}
	// The slowest rank waited only for the exchange. The others waited for that rank too.
	all, err := ranks.Gather(g.group, idle)
	g.exchanging, g.group.Waited = g.exchanging+slices.Min(all), waited+idle-slices.Min(all)
	return err
}

// handOver makes that many passes. It returns once their gradients have gone, and says how long that was after the passes' end.
func (g *gradient) handOver(passes int, backward func(pass int) error) (idle time.Duration, err error) {
	queue := make(chan handover, len(g.parts))
	if g.everyPass {
		queue = make(chan handover) // so that a device holds two parts: one that it computes, and one that it sends
	}
	var failed atomic.Bool
	var sender errgroup.Group
	sender.Go(func() (err error) {
		for h := range queue {
			if err == nil {
				err = g.send(h)
			}
			failed.Store(err != nil)
			h.grads.Free()
		}
		return err
	})
	defer func() {
		began := time.Now()
		close(queue)
		err = cmp.Or(err, sender.Wait())
		idle, g.begin = time.Since(began), nil
	}()

	for pass := 0; pass < passes && !failed.Load(); pass++ {
		finish := func(part int) {
			if last := pass == passes-1; part < len(g.parts) && (last || g.everyPass) {
				queue <- handover{part, g.takeLocal(part), last}
			}
		}
		g.begin = func(part int) {
			finish(part + 1)
			g.zero(part)
		}
		if err := backward(pass); err != nil {
			return 0, err
		}
		finish(0)
	}
	for part := len(g.parts) - 1; part >= 0 && passes == 0; part-- {
		queue <- handover{part: part, last: true}
	}
	return 0, nil
}

// zero begins the rank's gradient for the weights of a part, where it has none yet.
func (g *gradient) zero(part int) {
	for _, w := range g.parts[part] {
		if w.Trained && g.local[w.Name] == nil {
			g.local[w.Name] = g.device.Zeros(w.Dims...)
		}
	}
}

func (g *gradient) takeLocal(part int) model.Tensors {
	grads := model.Tensors{}
	for _, w := range g.trained[part] {
		grads[w.Name] = g.local[w.Name]
		delete(g.local, w.Name)
	}
	return grads
}

// send adds a rank's gradient to the process's sums. After the last, it sums those over the processes.
func (g *gradient) send(h handover) error {
	var adding errgroup.Group // each weight may have to wait for another device
	for _, w := range g.trained[h.part] {
		if grad := h.grads[w.Name]; grad != nil {
			delete(h.grads, w.Name)
			adding.Go(func() (err error) {
				defer device.Recover(&err)
				g.group.InTurn(w.Name, func() { addOn(g.holder(w.Name), g.sums[w.Name], grad) })
				return nil
			})
		}
	}
	if err := adding.Wait(); err != nil || !h.last || !g.spansProcesses() {
		return err
	}
	return g.reduce(h.part)
}

// addOn adds an array of any device to a sum on d, and takes the array over.
func addOn(d *device.Device, sum *device.Array, a device.Array) {
	if !d.Holds(a) {
		defer device.Free(a)
		a = d.Copy(a)
	}
	if *sum == nil {
		*sum = a
		return
	}
	defer device.Free(a)
	device.Replace(d.Run("add gradient", func(in []*Node) []*Node { return []*Node{Add(in[0], in[1])} }, *sum, a), sum)
}

// reduce leaves the sums of a part only in their owners' processes, with the other processes' added.
func (g *gradient) reduce(part int) (err error) {
	defer device.Recover(&err)
	if g.group.Devices > 1 {
		if err := g.group.Barrier(); err != nil { // after which the process's sums are complete
			return err
		}
	}
	trained, parcels := g.trained[part], g.parcels(part)
	for i, p := range parcels {
		if sum := g.sums[trained[i].Name]; *sum == nil {
			clear(p.Values)
		} else {
			device.DownloadTo(g.device, *sum, p.Values)
			device.Free(*sum)
			*sum = nil
		}
	}
	if err := g.group.Reduce(parcels...); err != nil {
		return err
	}
	for i, p := range parcels {
		if w := trained[i]; g.ownedHere(w.Name) {
			*g.sums[w.Name] = device.Upload(g.holder(w.Name), p.Values, w.Dims...)
		}
	}
	return nil
}

// total returns the gradient of the weights that this rank owns, summed over all.
func (g *gradient) total() (_ model.Tensors, err error) {
	defer device.Recover(&err)
	if g.group.Size == 1 {
		return g.local, nil
	}
	own, _ := g.own()
	for _, w := range own {
		sum := g.sums[w.Name]
		if g.local[w.Name], *sum = *sum, nil; g.local[w.Name] == nil {
			g.local[w.Name] = g.device.Zeros(w.Dims...)
		}
	}
	return g.local, nil
}
