package ranks

// This file is the few MPI calls that heed makes, on a library that is loaded at run time, so that heed builds and
// runs without one. It speaks both binary interfaces that clusters have: MPICH's, whose handles are integer constants,
// and Open MPI's, whose handles are the addresses of exported symbols. Either fits a pointer-sized argument.
//
// A call that fails ends the whole launch, which is MPI's default, so none returns an error.

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <sched.h>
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
static int test(void *f, handle request) {
	int done = 0;
	int64_t status[8]; // more than either library's MPI_Status
	((int (*)(handle *, int *, void *))f)(&request, &done, status);
	if (!done) sched_yield(); // to the backward pass, or to the process that is waited for
	return done;
}

// These begin a transfer, and return the request that test is asked about.
static handle gather(void *f, void *mine, void *all, int n, handle type, handle comm) {
	handle request = 0;
	((int (*)(void *, int, handle, void *, int, handle, handle, handle *))f)(mine, n, type, all, n, type, comm, &request);
	return request;
}
static handle broadcast(void *f, void *values, int n, handle type, int root, handle comm) {
	handle request = 0;
	((int (*)(void *, int, handle, int, handle, handle *))f)(values, n, type, root, comm, &request);
	return request;
}
static handle post(void *f, void *values, int n, handle type, int peer, int tag, handle comm) { // to send, or to receive
	handle request = 0;
	((int (*)(void *, int, handle, int, int, handle, handle *))f)(values, n, type, peer, tag, comm, &request);
	return request;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas32"
)

// mpiWorld is this process's place among all that were launched together. It is not safe for concurrent use.
type mpiWorld struct {
	rank, size int

	library           unsafe.Pointer
	calls             map[string]unsafe.Pointer
	comm, byte, float C.handle
	scratch           []float32 // for one piece of a parcel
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
	w := &mpiWorld{library: C.load(name, &why), calls: map[string]unsafe.Pointer{}, scratch: make([]float32, pieceFloats)}
	if w.library == nil {
		return nil, fmt.Errorf("%w: %s", errAbsent, C.GoString(why))
	}
	for _, call := range []string{"Init_thread", "Finalize", "Comm_rank", "Comm_size", "Test", "Iallgather", "Ibcast", "Isend", "Irecv"} {
		if w.calls[call] = w.symbol("MPI_" + call); w.calls[call] == nil {
			return nil, fmt.Errorf("%s is not an MPI 3 library: it has no MPI_%s", path, call)
		}
	}
	// MPI_COMM_WORLD, MPI_BYTE and MPI_FLOAT, as in the mpi.h of MPICH 4.0 and then as in that of Open MPI 4.1.
	w.comm, w.byte, w.float = 0x44000000, 0x4c00010d, 0x4c00040a
	address := func(name string) C.handle { return C.handle(uintptr(w.symbol(name))) }
	if address("ompi_mpi_comm_world") != 0 {
		w.comm, w.byte, w.float = address("ompi_mpi_comm_world"), address("ompi_mpi_byte"), address("ompi_mpi_float")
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

// gather returns every process's bytes, by rank. It sleeps through a long wait, where MPI's own calls would spin.
func (w *mpiWorld) gather(mine []byte) [][]byte {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	length, lengths := []int64{int64(len(mine))}, make([]int64, w.size)
	request := C.gather(w.calls["Iallgather"], pin(&pinned, length), pin(&pinned, lengths), 8, w.byte, w.comm)
	for began := time.Now(); C.test(w.calls["Test"], request) == 0; {
		if waited := time.Since(began); waited > time.Millisecond {
			time.Sleep(min(waited/20, 5*time.Millisecond))
		}
	}
	all := make([][]byte, w.size)
	for rank := range all {
		if all[rank] = mine; rank != w.rank {
			all[rank] = make([]byte, lengths[rank])
		}
		for piece := range slices.Chunk(all[rank], 1<<28) { // a size is a C int
			w.await(C.broadcast(w.calls["Ibcast"], pin(&pinned, piece), C.int(len(piece)), w.byte, C.int(rank), w.comm))
		}
	}
	return all
}

// pieceFloats is the size of a message, 1 MB, which is still in the cache when it is added and passed on.
const pieceFloats = 1 << 18

// ring passes each parcel once round the processes, from its first, and each either adds its own values or takes those that come.
// MPI_Reduce would move half as much again, through buffers of its own, and in an order that depends on the library.
func (w *mpiWorld) ring(parcels []Parcel, first func(Parcel) int, add bool) {
	var pinned runtime.Pinner
	defer pinned.Unpin()
	next, previous := (w.rank+1)%w.size, (w.rank+w.size-1)%w.size
	post := func(call string, values []float32, peer, tag int) C.handle {
		return C.post(w.calls[call], pin(&pinned, values), C.int(len(values)), w.float, C.int(peer), C.int(tag), w.comm)
	}
	var sent []C.handle
	for tag, p := range parcels { // these wait for nobody, so all processes begin at once
		if first(p)%w.size == w.rank {
			for piece := range slices.Chunk(p.Values, pieceFloats) {
				sent = append(sent, post("Isend", piece, next, tag))
			}
		}
	}
	for tag, p := range parcels {
		if first(p)%w.size == w.rank {
			continue
		}
		for piece := range slices.Chunk(p.Values, pieceFloats) {
			if n := len(piece); add {
				w.await(post("Irecv", w.scratch[:n], previous, tag))
				blas32.Axpy(1, blas32.Vector{N: n, Inc: 1, Data: w.scratch}, blas32.Vector{N: n, Inc: 1, Data: piece})
			} else {
				w.await(post("Irecv", piece, previous, tag))
			}
			if first(p)%w.size != next {
				sent = append(sent, post("Isend", piece, next, tag))
			}
		}
	}
	for _, request := range sent {
		w.await(request)
	}
}

func (w *mpiWorld) await(request C.handle) {
	for C.test(w.calls["Test"], request) == 0 {
	}
}

// pin lets MPI keep the address of values after the call that it is given to.
func pin[T any](pinned *runtime.Pinner, values []T) unsafe.Pointer {
	pinned.Pin(&values[0])
	return unsafe.Pointer(&values[0])
}
