package xla

/*
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// go-xla has no call for a device's memory, so these are the parts of pjrt_c_api.h that one needs. PJRT only ever appends to a struct.
typedef struct { size_t size; void *extension, *error; } error_args;
typedef struct { int64_t value; bool is_set; } statistic;
typedef struct {
	size_t size;
	void *extension, *device;
	int64_t in_use;
	statistic peak, allocations, largest, limit, later[24];
} memory_args;
typedef struct {
	size_t size;
	void *extension, *version[3];
	void (*destroy_error)(error_args *);
	void *between[33];
	void *(*memory_stats)(memory_args *);
} api;

static void memory_stats(void *table, void *device, int64_t *peak, int64_t *limit) {
	memory_args args = {.size = sizeof args, .device = device};
	error_args failure = {.size = sizeof failure, .error = ((api *)table)->memory_stats(&args)};
	if (failure.error != NULL) {
		((api *)table)->destroy_error(&failure);
	} else if (args.peak.is_set && args.limit.is_set) {
		*peak = args.peak.value;
		*limit = args.limit.value;
	}
}
*/
import "C"

import "reflect"

// Memory is the most bytes that the device's allocator has had in use so far, and how many it may have.
// Both are 0 if the plugin keeps no count, as the CPU's doesn't. nvidia-smi can't tell: it sees the whole pool as used.
func (rt *Runtime) Memory() (peak, limit int64) {
	// GoMLX and go-xla keep their C pointers private.
	client := reflect.ValueOf(rt.Backend).Elem().FieldByName("client").Elem()
	device := client.FieldByName("addressableDevices").Index(0).Elem()
	api := device.FieldByName("plugin").Elem().FieldByName("api")
	C.memory_stats(api.UnsafePointer(), device.FieldByName("cDevice").UnsafePointer(), (*C.int64_t)(&peak), (*C.int64_t)(&limit))
	return peak, limit
}
