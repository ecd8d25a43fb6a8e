// A PJRT plugin that stands in for a machine of H100s. It has JAX's CUDA plugin compile each program for that card, which needs no
// device, and runs none: an array is only a shape, and reads as a constant. It counts the memory that a card would have in use, which is
// the live arrays and, while a program runs, its outputs and the scratch space that the compiler reports.
//
// It is built with CUDA_PLUGIN defined as that plugin's path, and TARGET as the path of target.txtpb. H100_BYTES, in the environment,
// is a card's size. A new size is a new card, whose count starts at 0.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pjrt_c_api.h"

enum { most_cards = 8, most_dims = 16 };

struct PJRT_Device {
	int64_t size, in_use, peak, generation;
};

struct PJRT_Buffer {
	PJRT_Device *card;
	PJRT_Buffer_Type type;
	int64_t dims[most_dims], bytes, generation;
	size_t rank;
};

struct PJRT_LoadedExecutable {
	PJRT_Executable *compiled;
	PJRT_Executable_OutputElementTypes_Args types;
	PJRT_Executable_OutputDimensions_Args shapes;
	int64_t scratch; // less the outputs that take the place of inputs
};

static const PJRT_Api *cuda;
static PJRT_TopologyDescription *topology;
static PJRT_DeviceDescription *const *descriptions;
static PJRT_Device cards[most_cards], *visible[most_cards];
static size_t num_visible;
static double fraction = 0.75;
static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER;

// ARGS declares the arguments of one of PJRT's functions, and CALL returns the error of the CUDA plugin's.
#define ARGS(function, name, ...) PJRT_##function##_Args name = {.struct_size = PJRT_##function##_Args_STRUCT_SIZE, __VA_ARGS__}
#define CALL(function, args) for (PJRT_Error *failure = cuda->PJRT_##function(&args); failure != NULL;) return failure

static void take(PJRT_Device *card, int64_t bytes) {
	pthread_mutex_lock(&counting);
	if ((card->in_use += bytes) > card->peak) card->peak = card->in_use;
	pthread_mutex_unlock(&counting);
}

static int64_t element_bytes(PJRT_Buffer_Type type) {
	switch (type) {
	case PJRT_Buffer_Type_S64: case PJRT_Buffer_Type_U64: case PJRT_Buffer_Type_F64: return 8;
	case PJRT_Buffer_Type_S32: case PJRT_Buffer_Type_U32: case PJRT_Buffer_Type_F32: return 4;
	case PJRT_Buffer_Type_S16: case PJRT_Buffer_Type_U16: case PJRT_Buffer_Type_F16: case PJRT_Buffer_Type_BF16: return 2;
	default: return 1;
	}
}

// describe makes an array that is not counted yet.
static PJRT_Buffer *describe(PJRT_Device *card, PJRT_Buffer_Type type, const int64_t *dims, size_t rank) {
	PJRT_Buffer *b = malloc(sizeof *b);
	*b = (PJRT_Buffer){.card = card, .type = type, .bytes = element_bytes(type), .generation = card->generation, .rank = rank};
	for (size_t i = 0; i < rank; i++) b->bytes *= b->dims[i] = dims[i];
	return b;
}

static PJRT_Error *Client_Create(PJRT_Client_Create_Args *a) {
	for (num_visible = 0; num_visible < most_cards; num_visible++) visible[num_visible] = &cards[num_visible];
	for (const PJRT_NamedValue *o = a->create_options; o < a->create_options + a->num_options; o++) {
		if (strncmp(o->name, "visible_devices", o->name_size) == 0) num_visible = o->value_size;
		if (strncmp(o->name, "memory_fraction", o->name_size) == 0) fraction = o->float_value;
	}
	a->client = (PJRT_Client *)cards;

	static char target[4096], layout[16];
	FILE *file = fopen(TARGET, "r");
	size_t length = fread(target, 1, sizeof target, file);
	fclose(file);
	PJRT_NamedValue options[] = {
		{PJRT_NamedValue_STRUCT_SIZE, NULL, "target_config", 13, PJRT_NamedValue_kString, {.string_value = target}, length},
		{PJRT_NamedValue_STRUCT_SIZE, NULL, "topology", 8, PJRT_NamedValue_kString, {.string_value = layout},
			sprintf(layout, "1x1x%zu", num_visible)},
	};
	ARGS(TopologyDescription_Create, made, .topology_name = "", .create_options = options, .num_options = 2);
	CALL(TopologyDescription_Create, made);
	topology = made.topology;
	ARGS(TopologyDescription_GetDeviceDescriptions, described, .topology = topology);
	CALL(TopologyDescription_GetDeviceDescriptions, described);
	descriptions = described.descriptions;
	return NULL;
}

static PJRT_Error *Client_Compile(PJRT_Client_Compile_Args *a) {
	ARGS(Compile, made, .topology = topology, .program = a->program, .compile_options = a->compile_options,
		.compile_options_size = a->compile_options_size);
	CALL(Compile, made);
	ARGS(Executable_OutputElementTypes, types, .executable = made.executable);
	ARGS(Executable_OutputDimensions, shapes, .executable = made.executable);
	ARGS(Executable_GetCompiledMemoryStats, memory, .executable = made.executable);
	CALL(Executable_OutputElementTypes, types);
	CALL(Executable_OutputDimensions, shapes);
	CALL(Executable_GetCompiledMemoryStats, memory);
	a->executable = malloc(sizeof *a->executable);
	*a->executable = (PJRT_LoadedExecutable){made.executable, types, shapes, memory.temp_size_in_bytes - memory.alias_size_in_bytes};
	return NULL;
}

static PJRT_Error *LoadedExecutable_Execute(PJRT_LoadedExecutable_Execute_Args *a) {
	const PJRT_LoadedExecutable *e = a->executable;
	for (size_t d = 0; d < a->num_devices; d++) {
		PJRT_Device *card = a->execute_device != NULL ? a->execute_device : visible[d];
		const int64_t *dims = e->shapes.dims;
		int64_t outputs = 0;
		for (size_t i = 0; i < e->shapes.num_outputs; dims += e->shapes.dim_sizes[i++]) {
			outputs += (a->output_lists[d][i] = describe(card, e->types.output_types[i], dims, e->shapes.dim_sizes[i]))->bytes;
		}
		take(card, outputs + e->scratch);
		pthread_mutex_lock(&counting);
		card->in_use -= e->scratch; // this sets no peak: a donated input counts again only until it is destroyed
		pthread_mutex_unlock(&counting);
	}
	return NULL;
}

static PJRT_Error *Client_BufferFromHostBuffer(PJRT_Client_BufferFromHostBuffer_Args *a) {
	a->buffer = describe(a->device, a->type, a->dims, a->num_dims);
	take(a->device, a->buffer->bytes);
	return NULL;
}

static PJRT_Error *Buffer_CopyToDevice(PJRT_Buffer_CopyToDevice_Args *a) {
	a->dst_buffer = describe(a->dst_device, a->buffer->type, a->buffer->dims, a->buffer->rank);
	take(a->dst_device, a->dst_buffer->bytes);
	return NULL;
}

static PJRT_Error *Buffer_ToHostBuffer(PJRT_Buffer_ToHostBuffer_Args *a) {
	if (a->dst == NULL) {
		a->dst_size = a->src->bytes;
	} else if (a->src->type == PJRT_Buffer_Type_F32) { // not zeros, since a backward pass skips what has no derivative
		for (int64_t i = 0; i < a->src->bytes / 4; i++) ((float *)a->dst)[i] = 1;
	} else {
		memset(a->dst, 0, a->src->bytes);
	}
	return NULL;
}

static PJRT_Error *Buffer_Destroy(PJRT_Buffer_Destroy_Args *a) {
	PJRT_Buffer *b = a->buffer;
	pthread_mutex_lock(&counting);
	if (b->generation == b->card->generation) b->card->in_use -= b->bytes;
	pthread_mutex_unlock(&counting);
	free(b);
	return NULL;
}

static PJRT_Error *Device_MemoryStats(PJRT_Device_MemoryStats_Args *a) {
	const char *given = getenv("H100_BYTES");
	int64_t size = given != NULL ? atoll(given) : 80LL << 30;
	pthread_mutex_lock(&counting);
	a->peak_bytes_in_use = 0;
	for (PJRT_Device *card = cards; card < cards + most_cards; card++) {
		if (card->size != size) *card = (PJRT_Device){.size = size, .generation = card->generation + 1};
		if (card->peak > a->peak_bytes_in_use) a->peak_bytes_in_use = card->peak; // the fullest card decides whether a job fits
	}
	a->bytes_in_use = a->device->in_use;
	a->bytes_limit = size * fraction;
	a->peak_bytes_in_use_is_set = a->bytes_limit_is_set = true;
	pthread_mutex_unlock(&counting);
	return NULL;
}

// ANSWER defines a function of PJRT that only fills in its results.
#define ANSWER(function, ...) static PJRT_Error *function(PJRT_##function##_Args *a) { __VA_ARGS__; return NULL; }

ANSWER(Client_PlatformName, a->platform_name = "cuda", a->platform_name_size = 4)
ANSWER(Client_PlatformVersion, a->platform_version = "H100 stand-in", a->platform_version_size = 13)
ANSWER(Client_AddressableDevices, a->addressable_devices = visible, a->num_addressable_devices = num_visible)
ANSWER(Client_DefaultDeviceAssignment, for (size_t i = 0; i < a->default_assignment_size; i++) a->default_assignment[i] = i)
ANSWER(Device_IsAddressable, a->is_addressable = true)
ANSWER(Device_GetDescription, a->device_description = descriptions[a->device - cards])
ANSWER(Device_LocalHardwareId, a->local_hardware_id = a->device - cards)
ANSWER(LoadedExecutable_GetExecutable, a->executable = a->loaded_executable->compiled)
ANSWER(Buffer_Device, a->device = a->buffer->card)
ANSWER(Buffer_Dimensions, a->dims = a->buffer->dims, a->num_dims = a->buffer->rank)
ANSWER(Buffer_ElementType, a->type = a->buffer->type)

static PJRT_Error *nothing(void *args) { return NULL; }

#define OWN(function) api.PJRT_##function = function
#define SKIP(function) api.PJRT_##function = (PJRT_##function *)nothing

// Errors and compiled programs are the CUDA plugin's own, and so are the functions that take them.
const PJRT_Api *GetPjrtApi(void) {
	static PJRT_Api api;
	if (cuda != NULL) return &api;
	void *library = dlopen(CUDA_PLUGIN, RTLD_LAZY);
	if (library == NULL) {
		fprintf(stderr, "%s\n", dlerror());
		return NULL;
	}
	cuda = ((const PJRT_Api *(*)(void))dlsym(library, "GetPjrtApi"))();
	memcpy(&api, cuda, cuda->struct_size < sizeof api ? cuda->struct_size : sizeof api);
	OWN(Client_Create), OWN(Client_PlatformName), OWN(Client_PlatformVersion), OWN(Client_AddressableDevices);
	OWN(Client_DefaultDeviceAssignment), OWN(Client_Compile), OWN(Client_BufferFromHostBuffer);
	OWN(Device_IsAddressable), OWN(Device_GetDescription), OWN(Device_LocalHardwareId), OWN(Device_MemoryStats);
	OWN(LoadedExecutable_GetExecutable), OWN(LoadedExecutable_Execute), OWN(Buffer_Destroy);
	OWN(Buffer_Device), OWN(Buffer_Dimensions), OWN(Buffer_ElementType), OWN(Buffer_CopyToDevice), OWN(Buffer_ToHostBuffer);
	SKIP(Client_Destroy), SKIP(Client_ProcessIndex), SKIP(LoadedExecutable_Destroy), SKIP(Event_Await), SKIP(Event_Destroy);
	return &api;
}
