// What the kernels take. They are C because Go's compiler uses no vector instructions.

#pragma once

#include <stdbool.h>
#include <stdint.h>

// The layout of a product: which axis of the left matrix, and of the right, is summed over.
enum { LAST_LAST, LAST_FIRST, FIRST_FIRST };

// A product is out = addend + left * right, with out [m, n] and a sum over k. Its addend may be NULL.
typedef struct {
	int layout, m, n, k;
	bool bf16;   // round the operands
	bool narrow; // right is stored in bf16; its layout is not FIRST_FIRST
	const float *left, *right, *addend;
	float *out;

	// The plan, which is worked out from the above.
	int32_t *used; // the left's rows that are not all zeros; the caller gives room for them all
	int used_count;
	int chunk;          // the most of k that is summed in one go
	int blocks, ranges; // a piece is one block of lanes and one range of rows
} product;

enum { PRODUCT_SCRATCH = 1 << 17 }; // floats

// A product_thread is one thread's working memory, and the block whose lanes are packed there, or -1.
typedef struct {
	float *scratch;
	int block;
} product_thread;

// keys are one layer's keys and values for the nodes of a tree, in pages. Node i sees node j if j <= i < ends[j]
// and, where there is a window, positions[i] - positions[j] < window.
typedef struct {
	int heads, kv_heads, dim;
	int page_tokens, token_pitch, head_pitch;
	float *const *k, *const *v;
	const int32_t *ends, *positions;
	int window;        // 0 for none
	const float *bias; // added to the logits on each node
} keys;

// queries are some consecutive nodes, in the query heads that share one key head.
typedef struct {
	int node, count, kv_head;
	float *q, *attended; // [count, heads, dim]; q is already scaled
	float *log_sum;      // [count, heads]: of the softmax's denominator
} queries;

// kernels are compiled once for each instruction set.
typedef struct {
	int lanes;
	void (*plan)(product *, int threads);
	void (*multiply)(const product *, int piece, product_thread *);

	void (*attend)(const keys *, const queries *, float *scratch);
	// weigh adds each node's attention, summed over the queries, to weights [heads, nodes].
	void (*weigh)(const keys *, const queries *, float *weights, int nodes, float *scratch);
	// attend_backward sets dq, and adds to own [nodes, 2, dim rounded up to lanes] the cotangents of the keys and the values.
	void (*attend_backward)(const keys *, const queries *, float *d_attended, float *dq, float *own, float *scratch);
	// settle adds what attend_backward left in own to the pages of the cotangents, and clears it.
	void (*settle)(const keys *cotangents, const queries *, float *own);
} kernels;

// Attention's scratch takes (5 * (dim + WIDEST) + 2 * RUN) * WIDEST floats.
enum { RUN = 64, WIDEST = 48 };

extern const kernels base_kernels, avx2_kernels, avx512_kernels, avx512_bf16_kernels;

extern const kernels *chosen; // for this CPU

// register_product makes a plugin answer calls of that name with the product, and says whether it could.
bool register_product(void *plugin, const char *name);
