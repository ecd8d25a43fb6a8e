package train

import (
	"io"
	"time"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/shapes"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// bucketFloats is the size from which a message costs little more than its bytes: 32 MB.
const bucketFloats = 8 << 20

// shards gives each trained weight to one rank, which alone keeps its moments and updates it (ZeRO's first stage, arXiv 1910.02054).
// Gradients go to the owner and new weights come back, which together move what an all-reduce would.
type shards struct {
	group   *ranks.Group
	device  *device.Device
	dims    map[string][]int
	owner   map[string]int
	buckets []bucket // none for a rank that is alone

	buffer []float32 // on the host, for the largest bucket

	exchanging time.Duration // spent on gradients and weights, with their copies to and from the device
}

// bucket is weights of one owner that travel as one message.
type bucket struct {
	owner, floats int
	names         []string
}

func newShards(g *ranks.Group, d *device.Device, trained model.Tensors) *shards {
	s := &shards{group: g, device: d, dims: map[string][]int{}, owner: map[string]int{}}
	names, open := trained.Names(), map[int]int{}
	for i, owner := range ranks.Owners(g, names, func(name string) int { return trained[name].Size() }) {
		name := names[i]
		if s.owner[name], s.dims[name] = owner, trained[name].Shape().Dimensions; g.Size == 1 {
			continue
		}
		if at, ok := open[owner]; !ok || s.buckets[at].floats >= bucketFloats {
			open[owner], s.buckets = len(s.buckets), append(s.buckets, bucket{owner: owner})
		}
		b := &s.buckets[open[owner]]
		b.floats, b.names = b.floats+trained[name].Size(), append(b.names, name)
	}
	return s
}

func (s *shards) owns(name string) bool { return s.owner[name] == s.group.Rank }

// others names the weights that are other ranks'.
func (s *shards) others() (names []string) {
	for name := range s.owner {
		if !s.owns(name) {
			names = append(names, name)
		}
	}
	return names
}

// keepOwn frees the tensors that are other ranks'.
func (s *shards) keepOwn(t model.Tensors) {
	for _, name := range s.others() {
		device.Free(t[name])
		delete(t, name)
	}
}

// sum leaves each rank with the gradients of its own weights, summed over all.
func (s *shards) sum(grads model.Tensors) error {
	err := s.eachBucket(func(b bucket, values, sums []float32) error {
		s.pack(values, grads, b)
		err := s.group.Reduce(values, sums, b.owner)
		if err == nil && b.owner == s.group.Rank {
			s.unpack(sums, grads, b)
		}
		return err
	})
	s.keepOwn(grads)
	return err
}

// spread gives every rank the owners' weights.
func (s *shards) spread(weights model.Tensors) error {
	return s.eachBucket(func(b bucket, values, _ []float32) error {
		if b.owner == s.group.Rank {
			s.pack(values, weights, b)
		}
		err := s.group.Broadcast(values, b.owner)
		if err == nil && b.owner != s.group.Rank {
			s.unpack(values, weights, b)
		}
		return err
	})
}

// eachBucket lends send two buffers of each bucket's size.
func (s *shards) eachBucket(send func(b bucket, first, second []float32) error) (err error) {
	defer device.Recover(&err)
	if err := s.group.Barrier(); err != nil {
		return err
	}
	// From here on a rank waits only for another's copying, which is part of the exchange.
	began, waited := time.Now(), s.group.Waited
	defer func() { s.exchanging, s.group.Waited = s.exchanging+time.Since(began), waited }()
	for _, b := range s.buckets {
		if len(s.buffer) < 2*b.floats {
			s.buffer = make([]float32, 2*b.floats)
		}
		if err := send(b, s.buffer[:b.floats], s.buffer[b.floats:2*b.floats]); err != nil {
			return err
		}
	}
	return nil
}

func (s *shards) pack(values []float32, t model.Tensors, b bucket) {
	for _, name := range b.names {
		values = values[copy(values, device.Download[float32](s.device, t[name])):]
	}
}

func (s *shards) unpack(values []float32, t model.Tensors, b bucket) {
	for _, name := range b.names {
		n := t[name].Size()
		device.Free(t[name])
		t[name], values = device.Upload(s.device, values[:n], s.dims[name]...), values[n:]
	}
}

// A wanted tensor is one that rank 0 is about to write. The zero value says that it has written all.
type wanted struct{ File, Name string }

// writers gives rank 0 a writer for each of the files, whose tensors it fetches from their owners one at a time.
func (s *shards) writers(files map[string]*model.Tensors) map[string]func(io.Writer) error {
	writers := map[string]func(io.Writer) error{}
	for file := range files {
		writers[file] = func(w io.Writer) error {
			return model.WriteTensors(w, s.dims, func(name string) ([]float32, error) { return s.fetch(files, wanted{file, name}) })
		}
	}
	return writers
}

// serve is the other ranks' part while rank 0 uses its writers. Rank 0 calls it when it is done.
func (s *shards) serve(files map[string]*model.Tensors) error {
	for {
		if values, err := s.fetch(files, wanted{}); values == nil || err != nil {
			return err
		}
	}
}

// fetch returns the tensor that rank 0 wants.
func (s *shards) fetch(files map[string]*model.Tensors, w wanted) (values []float32, err error) {
	defer device.Recover(&err)
	if w, err = ranks.Leader(s.group, w); err != nil || w.Name == "" {
		return nil, err
	}
	if s.owns(w.Name) {
		values = device.Download[float32](s.device, (*files[w.File])[w.Name])
	} else {
		values = make([]float32, shapes.Make(dtypes.Float32, s.dims[w.Name]...).Size())
	}
	if owner := s.owner[w.Name]; owner != 0 {
		err = s.group.Broadcast(values, owner)
	}
	return values, err
}
