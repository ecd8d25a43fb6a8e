package xla

/*
#include <signal.h>

static void block_signals(sigset_t *before) {
	sigset_t all;
	sigfillset(&all);
	// A fault must still reach the handler of the thread that made it.
	int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
	for (int i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&all, faults[i]);
	pthread_sigmask(SIG_BLOCK, &all, before);
}

static void restore_signals(sigset_t *before) { pthread_sigmask(SIG_SETMASK, before, NULL); }
*/
import "C"

import "runtime"

// deafen blocks signals for the threads that the caller starts, until it calls undo.
//
// XLA's threads must take none. On AVX-512, oneDNN's matrix product points the stack at the start of a heap block,
// so a handler that runs there, for Ctrl-C or for a CPU profile, overwrites the heap.
func deafen() (undo func()) {
	runtime.LockOSThread()
	before := new(C.sigset_t)
	C.block_signals(before)
	return func() {
		C.restore_signals(before)
		runtime.UnlockOSThread()
	}
}
