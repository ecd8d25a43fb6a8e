package device

// This file is for a process that drives several devices. An array lies on one of them, and any may read it.

import (
	"slices"
	"sync"

	"github.com/gomlx/gomlx/backends"
	"github.com/gomlx/gomlx/pkg/core/tensors"
)

// copies are those that a device holds of arrays that lie on others.
type copies struct {
	mu sync.Mutex
	of map[Array]Array
}

// Peer returns the backend's device of that number, which shares d's kernels and counts.
// A kernel that it runs may be given arrays of other devices: it copies them, and keeps the copies until the next [Device.Borrow].
func (d *Device) Peer(number int) *Device {
	peer := *d
	peer.number, peer.copies = backends.DeviceNum(number), &copies{of: map[Array]Array{}}
	return &peer
}

// Holds reports whether the array lies on d.
func (d *Device) Holds(a Array) bool { return must(a.Device()) == d.number }

// Copy copies another device's array to d, without passing through the host. It need not wait for the copy to be made.
func (d *Device) Copy(a Array) Array {
	return must(tensors.FromBuffer(d.backend, must(d.backend.BufferCopyToDevice(d.buffer(a), d.number))))
}

// Borrow has a peer hold copies of those arrays, and of no others.
func (d *Device) Borrow(arrays ...Array) {
	if d.copies == nil {
		return
	}
	d.copies.mu.Lock()
	for original, copied := range d.copies.of {
		if !slices.Contains(arrays, original) {
			Free(copied)
			delete(d.copies.of, original)
		}
	}
	d.copies.mu.Unlock()
	for _, a := range arrays {
		d.here(a)
	}
}

// here returns the array or, if it lies on another device, d's copy of it.
func (d *Device) here(a Array) Array {
	if d.copies == nil || d.Holds(a) {
		return a
	}
	d.copies.mu.Lock()
	defer d.copies.mu.Unlock()
	if d.copies.of[a] == nil {
		d.copies.of[a] = d.Copy(a)
	}
	return d.copies.of[a]
}

// buffer leaves the array where it lies. Asked for its buffer on any other device, GoMLX would move it there.
func (d *Device) buffer(a Array) backends.Buffer {
	if d.copies == nil {
		return must(a.Buffer(d.backend, d.number))
	}
	return must(a.Buffer(d.backend, must(a.Device())))
}
