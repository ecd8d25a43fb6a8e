package xla

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// counting is the CPU's plugin with memory statistics, which it lacks.
// It is built on PJRT's own header, so it checks the layouts in memory.go.
const counting = `
#include <dlfcn.h>
#include <string.h>
#include "pjrt_c_api.h"

static PJRT_Error *stats(PJRT_Device_MemoryStats_Args *args) {
	bool whole = args->struct_size >= PJRT_Device_MemoryStats_Args_STRUCT_SIZE && args->device != NULL;
	args->peak_bytes_in_use = 123, args->peak_bytes_in_use_is_set = whole;
	args->bytes_limit = 456, args->bytes_limit_is_set = whole;
	return NULL;
}

const PJRT_Api *GetPjrtApi(void) {
	static PJRT_Api api;
	const PJRT_Api *cpu = ((const PJRT_Api *(*)(void))dlsym(dlopen(CPU, RTLD_LAZY), "GetPjrtApi"))();
	memcpy(&api, cpu, cpu->struct_size < sizeof api ? cpu->struct_size : sizeof api);
	api.PJRT_Device_MemoryStats = stats;
	return &api;
}
`

func TestMemoryIsWhatThePluginCounts(t *testing.T) {
	cpu := openCPU(t)
	if peak, limit := cpu.Memory(); peak != 0 || limit != 0 {
		t.Errorf("the CPU, which keeps no count, has a peak of %d and a limit of %d", peak, limit)
	}

	headers, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/gomlx/go-xla/pkg/pjrt").Output()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "counting.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-I", strings.TrimSpace(string(headers)), `-DCPU="`+cpu.Plugin+`"`, "-o", path, "-x", "c",
		"-", "-ldl")
	cc.Stdin, cc.Stderr = strings.NewReader(counting), os.Stderr
	if err := cc.Run(); err != nil {
		t.Fatal(err)
	}
	rt, err := Open(t.Context(), Options{Plugin: path})
	if err != nil {
		t.Fatal(err)
	}
	if peak, limit := rt.Memory(); peak != 123 || limit != 456 {
		t.Errorf("got a peak of %d and a limit of %d, want 123 and 456", peak, limit)
	}
}
