// Package ranks lets several devices do one job together. Each is driven by a rank, which is a goroutine.
// The ranks may be in one process, or in several that mpirun or srun started.
//
// Every rank runs the same code, and makes the same calls of this package in the same order. Each call begins with a roll
// call, which is a barrier at which the ranks exchange any errors. So an error needs no care on its way up: the rank that has one answers
// the others' next roll call from [Group.Settle], and whichever call they are in returns it too. Nobody is left waiting.
//
// A rank that is alone has a group too, in which nothing is sent or encoded.
package ranks

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/heed/heed/internal/compute/ranks/launcher"
)

// Group is one rank's view of all. Only [Group.InTurn] is safe for concurrent use.
type Group struct {
	Rank, Size int
	Devices    int           // the ranks in each process, whose numbers follow one another
	Neighbours int           // the ranks on this machine, itself included
	Waited     time.Duration // for other ranks to come to a roll call

	process *process  // nil if the rank has its process to itself
	world   *mpiWorld // nil if there is only one process
	kinds   []error
	failed  error // what a roll call found, until it is settled
}

// Alone is the group of one rank.
func Alone() *Group { return &Group{Size: 1, Devices: 1, Neighbours: 1} }

// Join meets the other processes of the launch, if there are any, as one rank each.
// An error that matches one of kinds matches it on every rank.
func Join(launch launcher.Launch, kinds ...error) (*Group, error) {
	if launch.Size == 1 {
		g := Alone()
		g.kinds = kinds
		return g, nil
	}
	world, err := startMPI(launch)
	if err != nil {
		return nil, err
	}
	g := &Group{Rank: world.rank, Size: world.size, Devices: 1, world: world, kinds: kinds}
	here, _ := os.Hostname() // with none, all count as neighbours
	for _, host := range world.gather([]byte(here)) {
		if string(host) == here {
			g.Neighbours++
		}
	}
	return g, nil
}

// Leave ends the group, after a last [Group.Settle].
func (g *Group) Leave() {
	if g.world != nil {
		g.world.finish()
	}
}

// Leads reports whether this is rank 0, which writes the files and speaks to the user.
func (g *Group) Leads() bool { return g.Rank == 0 }

// Device is the number of this rank's device within its process.
func (g *Group) Device() int { return g.Rank % g.Devices }

// SameProcess reports whether that rank is in this one's process.
func (g *Group) SameProcess(rank int) bool { return rank/g.Devices == g.Rank/g.Devices }

// report is a rank's error, as it is sent.
type report struct {
	Text  string
	Kinds []int
}

// failure is an error that a roll call found.
type failure struct {
	text  string
	kinds []error
	echo  bool // this is not rank 0
}

// IsEcho reports whether err is a copy of one that rank 0 has too, and tells the user of.
func IsEcho(err error) bool {
	var f failure
	return errors.As(err, &f) && f.echo
}

func (f failure) Error() string   { return f.text }
func (f failure) Unwrap() []error { return f.kinds }

// Settle gives every rank the same error, which is nil only if each gave nil. The group can be used again after it.
func (g *Group) Settle(err error) error {
	if g.failed == nil {
		g.failed = g.call(err)
	}
	err, g.failed = g.failed, nil
	return err
}

// call is the roll call. Of several errors it returns the first of no known kind, which is the gravest, and else the first.
func (g *Group) call(own error) error {
	if g.Size == 1 {
		return own
	}
	if g.failed != nil {
		return g.failed
	}
	var text []byte
	if own != nil {
		r := report{Text: own.Error()}
		for i, kind := range g.kinds {
			if errors.Is(own, kind) {
				r.Kinds = append(r.Kinds, i)
			}
		}
		text = encode(r)
	}
	began := time.Now()
	texts, err := g.gather(text)
	g.Waited, g.failed = g.Waited+time.Since(began), err
	for rank, text := range texts {
		if len(text) == 0 {
			continue
		}
		r := decode[report](text)
		if g.failed == nil || r.Kinds == nil {
			f := failure{text: fmt.Sprintf("rank %d: %s", rank, r.Text), echo: !g.Leads()}
			for _, i := range r.Kinds {
				f.kinds = append(f.kinds, g.kinds[i])
			}
			if g.failed = f; rank == g.Rank && g.Leads() {
				g.failed = own
			}
		}
		if r.Kinds == nil {
			break
		}
	}
	return g.failed
}

// gather returns every rank's bytes, by rank.
func (g *Group) gather(mine []byte) ([][]byte, error) {
	return meet(g, mine, func(here [][]byte) (all [][]byte) {
		if g.world == nil {
			return here
		}
		var text []byte // which in most roll calls stays empty, and is not sent
		if slices.ContainsFunc(here, func(b []byte) bool { return len(b) > 0 }) {
			text = encode(here)
		}
		for _, text := range g.world.gather(text) {
			theirs := make([][]byte, g.Devices)
			if len(text) > 0 {
				theirs = decode[[][]byte](text)
			}
			all = append(all, theirs...)
		}
		return all
	})
}

// Barrier returns once every rank has called it.
func (g *Group) Barrier() error { return g.call(nil) }

// Gather returns every rank's value, by rank. The others' come as gob carries them: exported fields only, and an empty slice as nil.
func Gather[T any](g *Group, mine T) ([]T, error) {
	all := slices.Repeat([]T{mine}, g.Size)
	if err := g.call(nil); err != nil || g.Size == 1 {
		return all, err
	}
	texts, err := g.gather(encode(mine))
	for rank, text := range texts {
		if rank != g.Rank {
			all[rank] = decode[T](text)
		}
	}
	return all, err
}

// Leader returns rank 0's value.
func Leader[T any](g *Group, mine T) (T, error) {
	all, err := Gather(g, mine)
	return all[0], err
}

// Add replaces each number by its sum over the ranks, which has the same bits on all.
func (g *Group) Add(numbers ...*float64) error {
	mine := make([]float64, len(numbers))
	for i, x := range numbers {
		mine[i], *x = *x, 0
	}
	all, err := Gather(g, mine)
	for _, theirs := range all {
		for i, x := range theirs {
			*numbers[i] += x
		}
	}
	return err
}

// A Parcel is values that travel between processes. Each process's first rank gives the same list of parcels, and its others none.
type Parcel struct {
	Owner  int // a rank
	Values []float32
}

// Broadcast overwrites the values of each parcel with those in its owner's process. There must be several processes.
func (g *Group) Broadcast(parcels ...Parcel) error {
	return g.send(parcels, func(p Parcel) int { return p.Owner / g.Devices }, false)
}

// Reduce sums the values of each parcel into those in its owner's process, and spoils the others'. There must be several processes.
func (g *Group) Reduce(parcels ...Parcel) error {
	return g.send(parcels, func(p Parcel) int { return p.Owner/g.Devices + 1 }, true)
}

func (g *Group) send(parcels []Parcel, first func(Parcel) int, add bool) error {
	err := g.call(nil)
	if err == nil {
		g.world.ring(parcels, first, add)
	}
	return err
}

// A box lets gob carry nil and zero values too.
type box[T any] struct{ Value T }

// encode and decode fail only for a type that gob can't carry, which is a bug.
func encode[T any](value T) []byte {
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(box[T]{value}); err != nil {
		panic(err)
	}
	return text.Bytes()
}

func decode[T any](text []byte) T {
	var b box[T]
	if err := gob.NewDecoder(bytes.NewReader(text)).Decode(&b); err != nil {
		panic(err)
	}
	return b.Value
}
