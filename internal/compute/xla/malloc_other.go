//go:build !linux

package xla

// tuneAllocator has settings only for glibc.
func tuneAllocator() {}
