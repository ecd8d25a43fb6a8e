// Attention with a running softmax, as in FlashAttention (arXiv 2205.14135). A panel of queries lies in the vectors' lanes,
// and runs of the keys that any of them sees stream past it. So a softmax needs no sum across lanes, and no key is copied.

#include <float.h>
#include <math.h>

// exponential is for x <= 0, give or take rounding. It is right to 2e-7 of the result, gives 0 under 2e-22, and keeps a NaN.
// A weight that small changes no sum, and would lead to subnormal numbers, which are slow.
INLINE floats exponential(floats x) {
	const float rounder = 12582912; // 1.5 * 2^23: adding it leaves a whole number in the low bits
	floats shifted = x * 1.44269504f + rounder, n = shifted - rounder;
	floats r = x - n * 0.693359375f + n * 2.12194440e-4f; // x - n ln 2, in two parts so that the first is exact
	floats taylor = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)))))));
	return choose(x < -50, splat(0), taylor * (floats)(((bits)shifted + 127) << 23));
}

// A panel is up to WIDE queries, each a token in a head, and the run of keys in hand.
typedef struct {
	const keys *keys;
	const queries *queries;
	int next; // the first of the queries' rows that no panel has taken

	int count, vectors;
	int32_t list[WIDE], nodes[WIDE]; // rows of q, and their nodes
	int32_t positions[WIDE];         // of those nodes, if there is a window
	int shallowest, deepest;         // among the positions
	long size;                       // the floats that they take, packed either way
	float *q;

	int key, run; // its first node, and its length
	float *k, *v;
} panel;

INLINE lines rows_of(const panel *p, float *x) { return (lines){x, p->keys->dim, p->list}; }

// next_panel packs the next queries. If there is a cotangent, those in which it is zero are passed over.
FUNCTION bool next_panel(panel *p, const float *cotangent) {
	const keys *k = p->keys;
	int group = k->heads / k->kv_heads;
	for (p->count = 0; p->count < WIDE && p->next < p->queries->count * group; p->next++) {
		int token = p->next / group, row = token * k->heads + p->queries->kv_head * group + p->next % group;
		if (!cotangent || !all_zeros(cotangent + row * k->dim, k->dim)) p->list[p->count] = row, p->nodes[p->count++] = p->queries->node + token;
	}
	if (p->count == 0) return false;
	for (int i = p->count; i < WIDE; i++) p->list[i] = p->list[p->count - 1], p->nodes[i] = p->nodes[p->count - 1];
	if (k->window) {
		p->shallowest = INT32_MAX, p->deepest = 0;
		for (int i = 0; i < WIDE; i++) {
			int position = p->positions[i] = k->positions[p->nodes[i]];
			p->shallowest = MIN(p->shallowest, position), p->deepest = position > p->deepest ? position : p->deepest;
		}
	}
	p->vectors = PARTS(p->count, LANES), p->key = p->run = 0;
	pack_along(p->q, 0, rows_of(p, p->queries->q), p->count, k->dim, false);
	return true;
}

FUNCTION panel new_panel(const keys *k, const queries *q, float *scratch) {
	return (panel){k, q, .size = PARTS(k->dim, WIDE) * WIDE * WIDE, .q = scratch};
}

// behind reports whether a key lies too far back for a query at that position.
INLINE bool behind(const keys *k, int key, int position) { return k->window && position - k->positions[key] >= k->window; }

// next_run finds the next keys, all in one page, that some query of the panel sees.
FUNCTION bool next_run(panel *p) {
	const keys *k = p->keys;
	int first = p->nodes[0], last = p->nodes[WIDE - 1];
	for (p->key += p->run; p->key <= last;) {
		if (k->ends[p->key] <= first) p->key = k->ends[p->key]; // its descendants are hidden too
		else if (behind(k, p->key, p->shallowest)) p->key++;
		else break;
	}
	if (p->key > last) return false;
	int page = p->key / k->page_tokens, at = p->key % k->page_tokens, most = MIN(MIN(RUN, k->page_tokens - at), last + 1 - p->key);
	for (p->run = 1; p->run < most && k->ends[p->key + p->run] > first;) p->run++;
	long offset = (long)at * k->token_pitch + p->queries->kv_head * k->head_pitch;
	p->k = k->k[page] + offset, p->v = k->v[page] + offset;
	return true;
}

// against sets out [run, WIDE] to the products of the run's keys, or values, with packed queries.
FUNCTION void against(const panel *p, float *rows, const float *packed, float *out, errands *soon) {
	multiply_block(&(block){
		.errands = soon, .rows = {rows, p->keys->token_pitch}, .count = p->run, .places = p->keys->dim, .step = 1,
		.panels = packed, .vectors = p->vectors, .sums = out, .sums_pitch = WIDE,
	});
}

// blend adds to out [dim, WIDE] the run's values, or keys, by weights [run, WIDE].
FUNCTION void blend(const panel *p, float *rows, const float *weights, float *out, errands *soon) {
	multiply_block(&(block){
		.errands = soon, .rows = {rows, 1}, .count = p->keys->dim, .places = p->run, .step = p->keys->token_pitch,
		.panels = weights, .vectors = p->vectors, .sums = out, .sums_pitch = WIDE, .add = true,
	});
}

// logit is that of the run's key j for one vector of queries, given the products.
INLINE floats logit(const panel *p, const floats *products, int j, int v) {
	int key = p->key + j, end = p->keys->ends[key];
	floats x = products[j * PANEL + v] + p->keys->bias[key];
	if (behind(p->keys, key, p->deepest)) {
		x = choose(((const ints *)p->positions)[v] - p->keys->positions[key] < p->keys->window, x, splat(-INFINITY));
	}
	if (key <= p->nodes[0] && p->nodes[WIDE - 1] < end) return x;
	ints nodes = ((const ints *)p->nodes)[v];
	return choose((bits)(nodes - key) < (uint32_t)(end - key), x, splat(-INFINITY));
}

FUNCTION void write_rows(const panel *p, float *to, const float *sums) {
	for (int d = 0; d < p->keys->dim; d += LANES) {
		unpack(from(rows_of(p, to), 0, d), (lines){NULL}, sums + d * WIDE, WIDE, p->count, MIN(LANES, p->keys->dim - d));
	}
}

FUNCTION void attend(const keys *k, const queries *q, float *scratch) {
	panel p = new_panel(k, q, scratch);
	floats *out = (floats *)(scratch + p.size), *weights = out + k->dim * PANEL;
	errands soon;
	soon.count = 0;
	// A cache is read once for each new token, from memory, so there the next values and keys are asked for early.
	for (bool cold = k->page_tokens == RUN; next_panel(&p, NULL); cold = false) {
		floats top[PANEL], sum[PANEL];
		for (int v = 0; v < PANEL; v++) top[v] = splat(-FLT_MAX), sum[v] = splat(0);
		memset(out, 0, 4 * k->dim * WIDE);
		while (next_run(&p)) {
			if (cold) foresee(&soon, (lines){p.v, k->token_pitch}, p.run, k->dim);
			against(&p, p.k, p.q, (float *)weights, &soon);
			for (int v = 0; v < p.vectors; v++) {
				floats most = top[v], more = {0};
				for (int j = 0; j < p.run; j++) {
					floats x = weights[j * PANEL + v] = logit(&p, weights, j, v);
					most = choose(x > most, x, most);
				}
				for (int j = 0; j < p.run; j++) more += weights[j * PANEL + v] = exponential(weights[j * PANEL + v] - most);
				floats earlier = exponential(top[v] - most);
				top[v] = most, sum[v] = sum[v] * earlier + more;
				for (int d = 0; d < k->dim; d++) out[d * PANEL + v] *= earlier;
			}
			int page = p.key / k->page_tokens + 1;
			if (cold && page * k->page_tokens <= q->node) foresee(&soon, (lines){k->k[page] + q->kv_head * k->head_pitch, k->token_pitch}, RUN, k->dim);
			blend(&p, p.v, (float *)weights, (float *)out, &soon);
		}
		for (int v = 0; v < p.vectors; v++) {
			sum[v] = choose(sum[v] == 0, splat(1), sum[v]); // every key may be knocked out
			floats scale = 1 / sum[v];
			for (int d = 0; d < k->dim; d++) out[d * PANEL + v] *= scale;
		}
		write_rows(&p, q->attended, (float *)out);
		for (int i = 0; i < p.count; i++) q->log_sum[p.list[i]] = top[i / LANES][i % LANES] + logf(sum[i / LANES][i % LANES]);
	}
}

// probabilities sets weights [run, WIDE] to the attention that attend found.
FUNCTION void probabilities(const panel *p, const float *log_sums, floats *weights) {
	against(p, p->k, p->q, (float *)weights, NULL);
	for (int v = 0; v < p->vectors; v++) {
		floats log_sum = ((const floats *)log_sums)[v];
		for (int j = 0; j < p->run; j++) weights[j * PANEL + v] = exponential(logit(p, weights, j, v) - log_sum);
	}
}

FUNCTION void weigh(const keys *k, const queries *q, float *sums, int nodes, float *scratch) {
	panel p = new_panel(k, q, scratch);
	float *weights = scratch + p.size, log_sums[WIDE];
	while (next_panel(&p, NULL)) {
		for (int i = 0; i < WIDE; i++) log_sums[i] = q->log_sum[p.list[i]];
		while (next_run(&p)) {
			probabilities(&p, log_sums, (floats *)weights);
			for (int i = 0; i < p.count; i++) {
				float *to = sums + (long)(p.list[i] % k->heads) * nodes + p.key;
				for (int j = 0; j < p.run; j++) to[j] += weights[j * WIDE + i];
			}
		}
	}
}

// credit adds to the run's rows of own the panel's rows, packed across, by weights [run, WIDE].
FUNCTION void credit(const panel *p, floats *weights, const float *packed, float *own) {
	int vectors = PARTS(p->keys->dim, LANES);
	multiply_block(&(block){
		.rows = {(float *)weights, WIDE}, .count = p->run, .places = p->count, .step = 1,
		.panels = packed, .vectors = vectors, .apart = WIDE * WIDE,
		.sums = own + 2L * p->key * vectors * LANES, .sums_pitch = 2 * vectors * LANES, .add = true,
	});
}

FUNCTION void attend_backward(const keys *k, const queries *q, float *d_attended, float *dq, float *own, float *scratch) {
	panel p = new_panel(k, q, scratch);
	long size = p.size;
	float *d_packed = scratch + size, *q_across = d_packed + size, *d_across = q_across + size, *out = d_across + size;
	floats *weights = (floats *)(out + size), *d_logits = weights + RUN * PANEL;
	while (next_panel(&p, d_attended)) {
		float log_sums[WIDE], means[WIDE]; // the latter of the weights' cotangents, under the weights
		for (int i = 0; i < WIDE; i++) {
			const float *x = line(rows_of(&p, q->attended), i), *dx = line(rows_of(&p, d_attended), i);
			floats parts = {0};
			for (int d = 0; d < k->dim; d += LANES) parts += load(x + d, k->dim - d) * load(dx + d, k->dim - d);
			log_sums[i] = q->log_sum[p.list[i]], means[i] = 0;
			UNROLLED for (int lane = 0; lane < LANES; lane++) means[i] += parts[lane];
		}
		pack_along(d_packed, 0, rows_of(&p, d_attended), p.count, k->dim, false);
		pack_across(q_across, WIDE * WIDE, rows_of(&p, q->q), k->dim, p.count, false);
		pack_across(d_across, WIDE * WIDE, rows_of(&p, d_attended), k->dim, p.count, false);
		memset(out, 0, 4 * size);
		while (next_run(&p)) {
			probabilities(&p, log_sums, weights);
			against(&p, p.v, d_packed, (float *)d_logits, NULL);
			for (int v = 0; v < p.vectors; v++) {
				for (int j = 0; j < p.run; j++) d_logits[j * PANEL + v] = weights[j * PANEL + v] * (d_logits[j * PANEL + v] - ((floats *)means)[v]);
			}
			blend(&p, p.k, (float *)d_logits, out, NULL);
			credit(&p, d_logits, q_across, own);
			credit(&p, weights, d_across, own + PARTS(k->dim, LANES) * LANES);
		}
		write_rows(&p, dq, out);
	}
}

FUNCTION void settle(const keys *d, const queries *q, float *own) {
	int padded = PARTS(d->dim, LANES) * LANES;
	for (int node = 0; node < q->node + q->count; node++, own += 2 * padded) {
		if (d->ends[node] <= q->node) continue;
		int page = node / d->page_tokens, at = node % d->page_tokens * d->token_pitch + q->kv_head * d->head_pitch;
		for (int i = 0, n = d->dim; n > 0; i += LANES, n -= LANES) {
			float *k = d->k[page] + at + i, *v = d->v[page] + at + i;
			store(k, load(k, n) + load(own + i, LANES), n), store(v, load(v, n) + load(own + padded + i, LANES), n);
			store(own + i, splat(0), LANES), store(own + padded + i, splat(0), LANES);
		}
	}
}
