package xla

/*
#include <malloc.h>

#ifdef __GLIBC__
static void keep_freed_memory(void) {
	mallopt(M_MMAP_MAX, 0);        // big buffers come from the heap, not from mappings of their own
	mallopt(M_TRIM_THRESHOLD, -1); // the heap is never given back
}
#else
static void keep_freed_memory(void) {}
#endif
*/
import "C"

// tuneAllocator makes glibc keep freed memory. By default it hands each of XLA's big buffers back
// to the kernel, and the next step faults the same pages in again. The biggest need package onearena too.
func tuneAllocator() { C.keep_freed_memory() }
