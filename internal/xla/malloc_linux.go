package xla

/*
#include <malloc.h>
#include <stdlib.h>

#ifdef __GLIBC__
// Only glibc's main arena can hold a buffer of over 64 MB: a thread with another arena maps and
// unmaps each one, whatever M_MMAP_MAX says. The limit removes no arena that exists, and Go's first
// threads each make one, so this setting alone has to be made before Go starts.
__attribute__((constructor)) static void use_one_arena(void) {
	if (getenv("MALLOC_ARENA_MAX") == NULL) mallopt(M_ARENA_MAX, 1);
}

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
// to the kernel, and the next step faults the same pages in again.
func tuneAllocator() { C.keep_freed_memory() }
