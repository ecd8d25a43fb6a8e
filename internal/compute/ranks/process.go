package ranks

// This file is the ranks of one process, which share its memory.

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/heed/heed/internal/ui"
)

// process is where the ranks of one process wait for each other. Its lists have an entry for each.
type process struct {
	sync.Mutex
	changed sync.Cond

	away     []bool // the rank is waiting at the meeting, or has ended
	ended    []bool
	brought  []any // to the meeting
	meetings int   // that are over
	result   any   // of the last of those
	err      error

	turns map[string][]int // taken since the last meeting
}

// errEnded is what the others hear of a rank that panicked.
var errEnded = errors.New("another device's work ended early")

// Split makes that many ranks of each process, and runs work as each. It returns when all have ended, and passes on a panic of any.
func (g *Group) Split(devices int, work func(*Group) error) error {
	counts, err := Gather(g, devices)
	if err != nil {
		return err
	}
	if least, most := slices.Min(counts), slices.Max(counts); least != most {
		return g.Settle(ui.Wrong(fmt.Errorf("the processes drive from %d to %d devices; give all the same num_devices", least, most)))
	}
	if devices == 1 {
		return work(g)
	}
	p := &process{away: make([]bool, devices), ended: make([]bool, devices), brought: make([]any, devices), turns: map[string][]int{}}
	p.changed.L = p
	errs, panics := make([]error, devices), make([]string, devices)
	var running sync.WaitGroup
	for i := range devices {
		running.Go(func() {
			defer p.end(i)
			defer func() {
				if cause := recover(); cause != nil {
					panics[i] = fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				}
			}()
			errs[i] = work(&Group{
				Rank: g.Rank*devices + i, Size: g.Size * devices, Devices: devices, Neighbours: g.Neighbours * devices,
				process: p, world: g.world, kinds: g.kinds,
			})
		})
	}
	running.Wait()
	if cause := cmp.Or(panics...); cause != "" {
		panic(cause)
	}
	return cmp.Or(errs...)
}

func (p *process) end(rank int) {
	p.Lock()
	defer p.Unlock()
	p.away[rank], p.ended[rank] = true, true
	p.changed.Broadcast()
}

// meet waits for the other ranks of the process. One of them then calls do with what each has brought, and all get its result.
func meet[T, R any](g *Group, mine T, do func(all []T) R) (R, error) {
	p := g.process
	if p == nil {
		return do([]T{mine}), nil
	}
	p.Lock()
	defer p.Unlock()
	p.away[g.Device()], p.brought[g.Device()] = true, mine
	p.changed.Broadcast()
	for meeting := p.meetings; meeting == p.meetings; {
		if slices.Contains(p.away, false) {
			p.changed.Wait()
			continue
		}
		p.meetings, p.result, p.err = meeting+1, nil, errEnded
		copy(p.away, p.ended)
		clear(p.turns)
		p.changed.Broadcast()
		if !slices.Contains(p.ended, true) {
			all := make([]T, len(p.brought))
			for i, value := range p.brought {
				all[i], _ = value.(T)
			}
			p.result, p.err = do(all), nil
		}
	}
	result, _ := p.result.(R)
	return result, p.err
}

// Local returns the values of this process's ranks, by device. They are not copied.
func Local[T any](g *Group, mine T) ([]T, error) {
	if g.process != nil {
		if err := g.call(nil); err != nil {
			return nil, err
		}
	}
	return meet(g, mine, func(all []T) []T { return all })
}

// Once has the first rank of each process make a value, which the process's other ranks share.
func Once[T any](g *Group, build func() (T, error)) (value T, err error) {
	if g.Device() == 0 {
		if value, err = build(); err != nil {
			return value, err
		}
	}
	all, err := Local(g, value)
	if err != nil {
		return value, err
	}
	return all[0], nil
}

// InTurn has the ranks of a process take turns at what key names, round and round in the order of their numbers, so that a sum
// rounds the same way every time. A rank that has gone on to the next roll call is passed over. All must use their keys in one order.
func (g *Group) InTurn(key string, do func()) {
	p, me := g.process, g.Device()
	if p == nil {
		do()
		return
	}
	p.Lock()
	if p.turns[key] == nil {
		p.turns[key] = make([]int, g.Devices)
	}
	taken := p.turns[key]
	for other := 0; other < g.Devices; {
		if comesFirst := taken[other] < taken[me] || taken[other] == taken[me] && other < me; comesFirst && !p.away[other] {
			p.changed.Wait()
		} else {
			other++
		}
	}
	p.Unlock()
	defer func() {
		p.Lock()
		defer p.Unlock()
		taken[me]++
		p.changed.Broadcast()
	}()
	do()
}
