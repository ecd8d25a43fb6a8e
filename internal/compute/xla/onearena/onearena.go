// Package onearena, when imported, gives glibc's malloc a single arena, as MALLOC_ARENA_MAX=1 would.
//
// Only the main arena can hold a buffer of over 64 MB: a thread with another maps and unmaps each one, whatever M_MMAP_MAX says.
// The limit removes no arena that exists, and Go's first threads each make one, so it has to be set before Go starts.
// That changes the whole process, so only heed's own programs import this, and no package that a user's program can.
package onearena

/*
#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>

__attribute__((constructor)) static void use_one_arena(void) {
	if (getenv("MALLOC_ARENA_MAX") == NULL) mallopt(M_ARENA_MAX, 1);
}
#endif
*/
import "C"
