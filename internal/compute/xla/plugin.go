package xla

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// pjrt_api returns the plugin's table of functions, or NULL. If the library itself can't be
// loaded, *failure is the reason, which the caller frees.
static void *pjrt_api(const char *path, char **failure) {
	void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
	if (library == NULL) {
		*failure = strdup(dlerror());
		return NULL;
	}
	void *(*get)(void) = (void *(*)(void))dlsym(library, "GetPjrtApi");
	return get == NULL ? NULL : get();
}
*/
import "C"

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gomlx/go-xla/pkg/pjrt"
	gomlxla "github.com/gomlx/gomlx/backends/xla"

	kernels "github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/native"
)

// loading guards what a load changes for the whole process, above all go-xla's table of plugins.
var loading sync.Mutex

// opened holds each plugin's runtime. A plugin can't be unloaded, so a process that runs
// several jobs keeps one client for it, and compiles each kernel once.
var opened = map[string]*Runtime{}

// prepareProcess runs once, so that opening a second runtime can't race with graphs being built.
var prepareProcess = sync.OnceFunc(func() {
	tuneAllocator()
	replaceMatmulGradient()
})

// load opens the plugin at path, which is known to drive device.
func (o Options) load(path, device string) (*Runtime, error) {
	loading.Lock()
	defer loading.Unlock()
	prepareProcess()
	plugin, err := register(path, device)
	if err != nil {
		return nil, err
	}
	name := plugin.Name()
	if device == CPU { // on GPUs a second client would find no memory
		name += fmt.Sprint(o.virtualDevices())
	}
	if rt := opened[name]; rt != nil {
		return rt, nil
	}
	flags, options := o.settings(device)
	undo := deafen()
	backend, err := gomlxla.NewWithOptions(plugin.Name()+flags, options)
	undo()
	if err != nil {
		return nil, fmt.Errorf("starting the XLA plugin %s: %w", path, err)
	}
	major, minor := plugin.Version()
	rt := &Runtime{Backend: backend, Kernels: kernels.New(backend), Device: device, Plugin: path, PJRT: fmt.Sprintf("%d.%d", major, minor)}
	rt.Kernels.NativeProducts = device == CPU && native.RegisterProduct(functions(plugin))
	opened[name] = rt
	return rt, nil
}

// functions is the plugin's table of functions, which go-xla keeps private.
func functions(plugin *pjrt.Plugin) unsafe.Pointer {
	return reflect.ValueOf(plugin).Elem().FieldByName("api").UnsafePointer()
}

// settings gives GoMLX's flags for a device, and the plugin's options.
func (o Options) settings(device string) (flags string, options pjrt.NamedValuesMap) {
	if device == CPU {
		return ",shared_buffers", pjrt.NamedValuesMap{"cpu_device_count": o.virtualDevices()}
	}
	gpus := []int64{0}
	for len(gpus) < o.Devices {
		gpus = append(gpus, int64(len(gpus)))
	}
	// By default a GPU rounds the operands of a float32 product to TF32's 11 bits. On CUDA, GoMLX's flag of that name does the
	// opposite of what it says, and asks for full precision.
	// The plugin would also start on every GPU in sight, and leave a quarter of the memory unused.
	return ",tf32", pjrt.NamedValuesMap{"visible_devices": gpus, "memory_fraction": float32(cmp.Or(o.MemoryShare, 0.9))}
}

// virtualDevices is how many devices a CPU's client has. Jobs on a few share one client, and so its compiled kernels.
func (o Options) virtualDevices() int64 {
	if o.Devices <= 1 {
		return 1
	}
	return int64(max(o.Devices, 4))
}

// deviceOf starts the plugin at path just long enough to learn its platform.
func (o Options) deviceOf(path string) (string, error) {
	loading.Lock()
	defer loading.Unlock()
	prepareProcess()
	for _, rt := range opened {
		if rt.Plugin == path { // a second client would claim the GPU's memory again
			return rt.Device, nil
		}
	}
	plugin, err := register(path, "unknown")
	if err != nil {
		return "", err
	}
	// XLA keeps, for the whole process, the GPUs that its first client took. The CPU's plugin passes over these options.
	_, options := o.settings(CUDA)
	client, err := plugin.NewClient(options)
	if err != nil {
		return "", fmt.Errorf("starting the XLA plugin %s: %w", path, err)
	}
	platform := client.Platform()
	if err := client.Destroy(); err != nil {
		return "", fmt.Errorf("stopping the XLA plugin %s: %w", path, err)
	}
	if platform != CPU && platform != CUDA {
		return "", fmt.Errorf("the XLA plugin %s is for %q, and heed runs only on cpu and cuda", path, platform)
	}
	return platform, nil
}

// register loads a plugin and gives it to go-xla under a name of our making. Given the real path,
// go-xla would emit different code if any folder had "cpu" or "cuda" in its name, and GoMLX would
// cut it at a comma. The name looks like an absolute path so that GoMLX searches for, and installs,
// nothing of its own.
func register(path, device string) (*pjrt.Plugin, error) {
	path, err := filepath.Abs(path) // dlopen would look for a bare name among the system's libraries
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("/heed/%s/%x", device, sha256.Sum256([]byte(path)))
	if plugin, err := pjrt.GetPlugin(name); err == nil {
		return plugin, nil
	}
	api, err := dlopen(path)
	if err == nil {
		err = pjrt.RegisterPreloadedPlugin(name, api)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the XLA plugin %s: %w", path, err)
	}
	return pjrt.GetPlugin(name)
}

func dlopen(path string) (api uintptr, err error) {
	if err := checkWhole(path); err != nil {
		return 0, err
	}
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var failure *C.char
	table := C.pjrt_api(cPath, &failure)
	if failure != nil {
		defer C.free(unsafe.Pointer(failure))
		return 0, fmt.Errorf("it is not a shared library that this machine can load (%s)", C.GoString(failure))
	}
	if table == nil {
		return 0, errors.New("it is a shared library, but not a PJRT plugin")
	}
	return uintptr(table), nil
}

// checkWhole refuses a truncated library, which dlopen would map and then die of with SIGBUS.
func checkWhole(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err) // the caller names the path
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a file: name the plugin's .so itself")
	}
	f, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer f.Close()
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := io.ReadFull(f, magic); err != nil || string(magic) != elf.ELFMAG {
		return nil // dlopen will say what it makes of it
	}
	// The section table, which this reads, is the last thing in the file.
	if _, err := elf.NewFile(f); err != nil {
		return errors.New("it is truncated or damaged: fetch it again")
	}
	return nil
}
