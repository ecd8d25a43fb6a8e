package ranks

// This file is the few MPI calls that heed makes, on a library that is loaded at run time, so that heed builds and
// runs without one. It speaks both binary interfaces that clusters have: MPICH's, whose handles are integer constants,
// and Open MPI's, whose handles are the addresses of exported symbols. Either fits a pointer-sized argument.
//
// A call that fails ends the whole launch, which is MPI's default, so none returns an error.

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t handle;

// Network libraries install signal handlers that would swallow Ctrl-C, or crash Go's runtime.
static struct sigaction handlers[NSIG];
static void saveHandlers(void) { for (int s = 1; s < NSIG; s++) sigaction(s, NULL, &handlers[s]); }
static void restoreHandlers(void) { for (int s = 1; s < NSIG; s++) sigaction(s, &handlers[s], NULL); }

// dlerror's text belongs to the thread, which a goroutine may have left by its next call.
static void *load(const char *path, char **why) {
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	if (library == NULL) *why = dlerror();
	return library;
}

static int start(void *f, int level, int *given) { return ((int (*)(int *, char ***, int, int *))f)(NULL, NULL, level, given); }
static void finish(void *f) { ((int (*)(void))f)(); }
static int ask(void *f, handle comm) { int n = 0; ((int (*)(handle, int *))f)(comm, &n); return n; }
static handle arrive(void *f, handle comm) { handle request = 0; ((int (*)(handle, handle *))f)(comm, &request); return request; }
static int test(void *f, handle request) {
	int done = 0;
	int64_t status[8]; // more than either library's MPI_Status
	((int (*)(handle *, int *, void *))f)(&request, &done, status);
	return done;
}
static void gather(void *f, void *mine, void *all, int n, handle type, handle comm) {
	((int (*)(void *, int, handle, void *, int, handle, handle))f)(mine, n, type, all, n, type, comm);
}
static void broadcast(void *f, void *values, int n, handle type, int root, handle comm) {
	((int (*)(void *, int, handle, int, handle))f)(values, n, type, root, comm);
}
static void reduce(void *f, void *mine, void *sums, int n, handle type, handle op, int root, handle comm) {
	((int (*)(void *, void *, int, handle, handle, int, handle))f)(mine, sums, n, type, op, root, comm);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"
)

// mpiWorld is this process's place among all that were launched together. It is not safe for concurrent use.
type mpiWorld struct {
	rank, size int

	library               unsafe.Pointer
	calls                 map[string]unsafe.Pointer
	comm, byte, float, op C.handle
}

// errAbsent marks a library that could not be loaded, so that another may be tried.
var errAbsent = errors.New("can't be loaded")

func loadMPI(path string) (*mpiWorld, error) {
	runtime.LockOSThread() // for dlerror
	defer runtime.UnlockOSThread()
	C.saveHandlers()
	defer C.restoreHandlers()

	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var why *C.char
	w := &mpiWorld{library: C.load(name, &why), calls: map[string]unsafe.Pointer{}}
	if w.library == nil {
		return nil, fmt.Errorf("%w: %s", errAbsent, C.GoString(why))
	}
	for _, call := range []string{"Init_thread", "Finalize", "Comm_rank", "Comm_size", "Ibarrier", "Test", "Allgather", "Bcast", "Reduce"} {
		if w.calls[call] = w.symbol("MPI_" + call); w.calls[call] == nil {
			return nil, fmt.Errorf("%s is not an MPI 3 library: it has no MPI_%s", path, call)
		}
	}
	// MPI_COMM_WORLD, MPI_BYTE, MPI_FLOAT and MPI_SUM, as in the mpi.h of MPICH 4.0 and then as in that of Open MPI 4.1.
	w.comm, w.byte, w.float, w.op = 0x44000000, 0x4c00010d, 0x4c00040a, 0x58000003
	address := func(name string) C.handle { return C.handle(uintptr(w.symbol(name))) }
	if address("ompi_mpi_comm_world") != 0 {
		w.comm, w.byte = address("ompi_mpi_comm_world"), address("ompi_mpi_byte")
		w.float, w.op = address("ompi_mpi_float"), address("ompi_mpi_op_sum")
	}

	const serialized = 2 // MPI_THREAD_SERIALIZED in both: one call at a time, from any thread
	var given C.int
	if code := C.start(w.calls["Init_thread"], serialized, &given); code != 0 || given < serialized {
		return nil, fmt.Errorf("%s did not start with MPI_THREAD_SERIALIZED (error %d, level %d); use a build with thread support",
			path, code, given)
	}
	w.rank, w.size = int(C.ask(w.calls["Comm_rank"], w.comm)), int(C.ask(w.calls["Comm_size"], w.comm))
	return w, nil
}

func (w *mpiWorld) symbol(name string) unsafe.Pointer {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.dlsym(w.library, text)
}

// finish leaves the world for good. A launcher takes a process that ends without it for dead, and stops the others.
func (w *mpiWorld) finish() { C.finish(w.calls["Finalize"]) }

// meet returns once every process has called it. It sleeps through a long wait, where MPI's own calls would spin.
func (w *mpiWorld) meet() {
	request := C.arrive(w.calls["Ibarrier"], w.comm)
	for began := time.Now(); C.test(w.calls["Test"], request) == 0; {
		if waited := time.Since(began); waited > time.Millisecond {
			time.Sleep(min(waited/20, 5*time.Millisecond))
		}
	}
}

// gather returns every process's bytes, by rank.
func (w *mpiWorld) gather(mine []byte) [][]byte {
	length, lengths := int64(len(mine)), make([]int64, w.size)
	C.gather(w.calls["Allgather"], unsafe.Pointer(&length), unsafe.Pointer(&lengths[0]), 8, w.byte, w.comm)
	all := make([][]byte, w.size)
	for rank, length := range lengths {
		if all[rank] = mine; rank != w.rank {
			all[rank] = make([]byte, length)
		}
		inPieces(len(all[rank]), func(at int, n C.int) {
			C.broadcast(w.calls["Bcast"], unsafe.Pointer(&all[rank][at]), n, w.byte, C.int(rank), w.comm)
		})
	}
	return all
}

// broadcast overwrites every process's values with the root's.
func (w *mpiWorld) broadcast(values []float32, root int) {
	inPieces(len(values), func(at int, n C.int) {
		C.broadcast(w.calls["Bcast"], unsafe.Pointer(&values[at]), n, w.float, C.int(root), w.comm)
	})
}

// reduce writes the sums of every process's values to the root's sums, which is as long. The others' is not touched.
func (w *mpiWorld) reduce(values, sums []float32, root int) {
	inPieces(len(values), func(at int, n C.int) {
		C.reduce(w.calls["Reduce"], unsafe.Pointer(&values[at]), unsafe.Pointer(&sums[at]), n, w.float, w.op, C.int(root), w.comm)
	})
}

// inPieces keeps a message's size in bytes within a C int.
func inPieces(length int, send func(at int, n C.int)) {
	const most = 1 << 26
	for at := 0; at < length; at += most {
		send(at, C.int(min(most, length-at)))
	}
}
