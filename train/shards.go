package train

// This file divides a model among the ranks, as ZeRO does (arXiv 1910.02054). Each weight has one owner, which alone keeps its moments
// and updates it. Each process holds the weight once, on the device that has the owner's number in its own process, and sums its
// gradient there. The process's other devices copy it when a pass comes to it. They keep the copies where there is room,
// and always while decoding. gradient.go has the gradients' way back.

import (
	"io"
	"maps"
	"slices"
	"time"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// shards is one rank's view of how the trained weights are divided.
type shards struct {
	group  *ranks.Group
	device *device.Device

	layout
	trained [][]model.Weight // by part. One that is in two parts is listed in the first, where its gradient is complete

	buffer     []float32     // on the host, for what goes to other processes and comes from them
	exchanging time.Duration // that steps waited for gradients and weights to travel
}

// A layout says where a model's weights lie.
type layout struct {
	parts [][]model.Weight
	owner map[string]int
}

// layOut places an adapter apart from its base, so that a base lies alike under any adapter, and the moments are divided evenly.
func layOut(g *ranks.Group, source *model.Source) layout {
	l := layout{source.Parts(), map[string]int{}}
	sizes := map[bool]map[string]int{false: {}, true: {}}
	for _, w := range slices.Concat(l.parts...) {
		sizes[w.Adapter][w.Name] = w.Size()
	}
	for _, size := range sizes {
		names := slices.Sorted(maps.Keys(size))
		for i, owner := range ranks.Owners(g, names, func(name string) int { return size[name] }) {
			l.owner[names[i]] = owner
		}
	}
	return l
}

// elsewhere names the weights that lie on the process's other devices.
func (l layout) elsewhere(g *ranks.Group) map[string]bool {
	names := map[string]bool{}
	for name, owner := range l.owner {
		names[name] = owner%g.Devices != g.Device()
	}
	return names
}

// borrowAhead has a device hold copies of the weights of the part that a pass is in, and begin to copy those of the next.
func (l layout) borrowAhead(d *device.Device, m *model.Model, part int, backward bool) {
	parts := l.parts[part:min(part+2, len(l.parts))]
	if backward { // which does not read the embedding
		parts = l.parts[max(part-1, 1) : part+1]
	}
	var arrays []device.Array
	for _, w := range slices.Concat(parts...) {
		arrays = append(arrays, m.Weights[w.Name])
	}
	d.Borrow(arrays...)
}

// pool joins the tensors of a process's ranks. They then share one map, which only the first may change, while the others wait.
func pool(g *ranks.Group, own model.Tensors) (model.Tensors, error) {
	all, err := ranks.Local(g, own)
	if err != nil {
		return own, err
	}
	return ranks.Once(g, func() (model.Tensors, error) {
		joined := model.Tensors{}
		for _, t := range all {
			maps.Copy(joined, t)
		}
		return joined, nil
	})
}

func newShards(g *ranks.Group, d *device.Device, l layout) *shards {
	s, listed := &shards{group: g, device: d, layout: l, trained: make([][]model.Weight, len(l.parts))}, map[string]bool{}
	for i, part := range l.parts {
		for _, w := range part {
			if w.Trained && !listed[w.Name] {
				s.trained[i], listed[w.Name] = append(s.trained[i], w), true
			}
		}
	}
	return s
}

// own lists the trained weights that this rank updates, and names the others.
func (s *shards) own() (own []model.Weight, others []string) {
	for _, w := range slices.Concat(s.trained...) {
		if s.owner[w.Name] == s.group.Rank {
			own = append(own, w)
		} else {
			others = append(others, w.Name)
		}
	}
	return own, others
}

// holder is the device of this process that holds a weight, and the sum of its gradient.
func (s *shards) holder(name string) *device.Device {
	return s.device.Peer(s.owner[name] % s.group.Devices)
}

// ownedHere reports whether a weight's owner is in this process.
func (s *shards) ownedHere(name string) bool { return s.group.SameProcess(s.owner[name]) }

func (s *shards) spansProcesses() bool { return s.group.Size > s.group.Devices }

// parcels gives the process's first rank a parcel for each weight of a part. They lie in one buffer, which is used again and again,
// since the first touch of new memory costs more than a copy into it.
func (s *shards) parcels(part int) (parcels []ranks.Parcel) {
	if s.group.Device() != 0 {
		return nil
	}
	size := 0
	for _, w := range s.trained[part] {
		size += w.Size()
	}
	if len(s.buffer) < size {
		s.buffer = make([]float32, size)
	}
	free := s.buffer
	for _, w := range s.trained[part] {
		n := w.Size()
		parcels, free = append(parcels, ranks.Parcel{Owner: s.owner[w.Name], Values: free[:n]}), free[n:]
	}
	return parcels
}

// spread puts the weights that each rank has updated among the weights of every process.
func (s *shards) spread(updated, weights model.Tensors) (err error) {
	defer device.Recover(&err)
	if updated, err = pool(s.group, updated); err != nil {
		return err
	}
	if s.group.Device() == 0 {
		maps.Copy(weights, updated)
	}
	if s.spansProcesses() {
		if err := s.broadcast(weights); err != nil {
			return err
		}
	}
	return s.group.Barrier()
}

func (s *shards) broadcast(weights model.Tensors) error {
	if err := s.group.Barrier(); err != nil {
		return err
	}
	// From here on a rank waits only for another's copying, which is part of the exchange.
	began, waited := time.Now(), s.group.Waited
	defer func() { s.exchanging, s.group.Waited = s.exchanging+time.Since(began), waited }()
	for part, trained := range s.trained {
		parcels := s.parcels(part)
		for i, p := range parcels {
			if name := trained[i].Name; s.ownedHere(name) {
				device.DownloadTo(s.device, weights[name], p.Values)
			}
		}
		if err := s.group.Broadcast(parcels...); err != nil {
			return err
		}
		for i, p := range parcels {
			if w := trained[i]; !s.ownedHere(w.Name) {
				device.Free(weights[w.Name])
				weights[w.Name] = device.Upload(s.holder(w.Name), p.Values, w.Dims...)
			}
		}
	}
	return nil
}

// A wanted tensor is one that rank 0 is about to write. The zero value says that it has written all.
type wanted struct {
	File, Name string
	Size       int
}

// collect has rank 0 call write with a writer for each of the files, whose tensors it fetches from their owners one at a time.
func (s *shards) collect(own map[string]*model.Tensors, write func(writers map[string]func(io.Writer) error) error) (err error) {
	files, writers, dims := map[string]model.Tensors{}, map[string]func(io.Writer) error{}, map[string][]int{}
	for _, w := range slices.Concat(s.trained...) {
		dims[w.Name] = w.Dims
	}
	for _, file := range slices.Sorted(maps.Keys(own)) {
		if files[file], err = pool(s.group, *own[file]); err != nil {
			return err
		}
		writers[file] = func(w io.Writer) error {
			return model.WriteTensors(w, dims, func(name string) ([]float32, error) {
				if s.ownedHere(name) {
					return device.Download[float32](s.device, files[file][name]), nil
				}
				return s.fetch(files, wanted{file, name, model.Weight{Dims: dims[name]}.Size()})
			})
		}
	}
	if s.group.Leads() {
		if err := write(writers); err != nil {
			return err
		}
	}
	for {
		if values, err := s.fetch(files, wanted{}); values == nil || err != nil {
			return err
		}
	}
}

// fetch brings rank 0 the tensor that it wants from another process. It returns nil if it wants no more.
func (s *shards) fetch(files map[string]model.Tensors, w wanted) (values []float32, err error) {
	defer device.Recover(&err)
	if w, err = ranks.Leader(s.group, w); err != nil || w.Name == "" {
		return nil, err
	}
	if s.group.Device() != 0 {
		return []float32{}, s.group.Broadcast()
	}
	if values = make([]float32, w.Size); s.ownedHere(w.Name) {
		device.DownloadTo(s.device, files[w.File][w.Name], values)
	}
	return values, s.group.Broadcast(ranks.Parcel{Owner: s.owner[w.Name], Values: values})
}
