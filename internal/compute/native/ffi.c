// Lets XLA call the product, through its foreign function interface, and run it on XLA's own threads.

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "native.h"

// These mirror the parts that are needed of pjrt_c_api_ffi_extension.h and xla/ffi/api/c_api.h, as of PJRT 0.81.
#define HEADER size_t size; void *extension
typedef struct link { size_t size; int type; struct link *next; } link;
typedef struct { HEADER; int major, minor; } version;
typedef struct { size_t size; version version; uint32_t traits; } metadata;
typedef struct { link link; metadata *metadata; } metadata_request;
typedef struct { HEADER; const char *message; int code; } error_args;
typedef struct { HEADER; void *context; void (*task)(void *); void *data; } schedule_args;
typedef struct { HEADER; void *context; int64_t *threads; } threads_args;
typedef struct {
	HEADER;
	version version;
	void *internal, *(*new_error)(error_args *), *between[10], *(*schedule)(schedule_args *), *(*threads)(threads_args *);
} xla_api;
typedef struct { HEADER; int type; float *data; int64_t rank, *dims; } buffer;
typedef struct { HEADER; int64_t count; void *types; buffer **buffers; } buffer_list;
typedef struct { int type; int32_t *value; } scalar;
typedef struct { HEADER; int64_t count; void *types, *names; scalar **values; } attribute_list;
typedef struct {
	size_t size;
	link *extension;
	xla_api *api;
	void *context;
	int stage;
	buffer_list in, out;
	attribute_list attributes;
} call;
typedef struct { size_t size; const char *name; size_t name_size; void *(*handler)(call *); const char *platform; size_t platform_size; uint32_t traits; } register_args;
typedef struct { link link; void *before[2], *(*register_handler)(register_args *); } ffi_extension;
typedef struct { size_t size; link *extension; version version; } plugin_api;
enum { FFI_EXTENSION = 5, METADATA_REQUEST = 1, BF16_TYPE = 16, RESOURCE_EXHAUSTED = 8 };

const kernels *chosen;

// A job outlives its call if a helper begins too late to find any work.
typedef struct {
	product product;
	atomic_int taken, done, holders;
	int32_t used[];
} job;

static float *own_scratch(void) {
	static _Thread_local float *scratch;
	if (scratch == NULL) scratch = aligned_alloc(64, 4 * PRODUCT_SCRATCH);
	return scratch;
}

static void work(job *j) {
	product_thread thread = {own_scratch(), -1};
	for (int piece; thread.scratch != NULL && (piece = j->taken++) < j->product.blocks * j->product.ranges; j->done++) {
		chosen->multiply(&j->product, piece, &thread);
	}
}

static void release(job *j) {
	if (--j->holders == 0) free(j);
}

static void help(void *j) { work(j), release(j); }

// multiply takes left, right and perhaps an addend, with two attributes in the order of their names: bf16 and layout.
static void *multiply(call *c) {
	if (c->extension != NULL && c->extension->type == METADATA_REQUEST) {
		metadata *m = ((metadata_request *)c->extension)->metadata;
		m->version = c->api->version, m->traits = 0;
		return NULL;
	}
	buffer *left = c->in.buffers[0], *out = c->out.buffers[0];
	job *j = calloc(1, sizeof(job) + sizeof(int32_t) * left->dims[0]);
	if (j == NULL || own_scratch() == NULL) {
		free(j);
		return c->api->new_error(&(error_args){sizeof(error_args), .message = "Out of memory in a matrix product", .code = RESOURCE_EXHAUSTED});
	}
	int layout = *c->attributes.values[1]->value;
	j->product = (product){
		.layout = layout, .m = out->dims[0], .n = out->dims[1], .k = left->dims[layout != FIRST_FIRST], .bf16 = *c->attributes.values[0]->value,
		.narrow = c->in.buffers[1]->type == BF16_TYPE,
		.left = left->data, .right = c->in.buffers[1]->data, .addend = c->in.count > 2 ? c->in.buffers[2]->data : NULL, .out = out->data, .used = j->used,
	};
	int64_t threads = 1;
	c->api->threads(&(threads_args){sizeof(threads_args), .context = c->context, .threads = &threads});
	chosen->plan(&j->product, threads);

	int pieces = j->product.blocks * j->product.ranges;
	j->holders = 1;
	for (int helpers = 1; helpers < threads && helpers < pieces; helpers++) {
		j->holders++;
		if (c->api->schedule(&(schedule_args){sizeof(schedule_args), .context = c->context, .task = help, .data = j}) != NULL) j->holders--;
	}
	work(j);
	while (j->done < pieces) sched_yield(); // only for pieces that are under way, so a busy pool can't block it
	release(j);
	return NULL;
}

bool register_product(void *plugin, const char *name) {
	plugin_api *api = plugin;
	if (api->version.major != 0 || api->version.minor != 81) return false; // the interface has changed its order between versions
	for (link *l = api->extension; l != NULL; l = l->next) {
		if (l->type != FFI_EXTENSION || l->size < sizeof(ffi_extension)) continue;
		return ((ffi_extension *)l)->register_handler(&(register_args){sizeof(register_args), name, strlen(name), multiply, "Host", 4}) == NULL;
	}
	return false;
}
