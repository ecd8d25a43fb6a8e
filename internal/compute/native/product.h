// A matrix product, in pieces that threads take in turn. One matrix is packed into the vectors' lanes, a block at a time,
// and the other's rows stream past it. Weights are never transposed: in a forward product it is the tokens that go into the lanes.
//
// The left matrix's rows are tokens, and a row of zeros is left out. So a tile's filling costs nothing, nor does a token with no cotangent.
// A result depends on neither the threads nor the pieces.

enum {
	MOST_PLACES = 768,    // of a chunk
	MOST_PANELS = 6,      // of a block
	BLOCK_VECTORS = 5400, // a packed block leaves most of the second-level cache free
};
_Static_assert(MOST_PLACES * WIDE + BLOCK_VECTORS * LANES + MOST_PANELS * WIDE * LANES <= PRODUCT_SCRATCH, "the staged rows, the packed block and its sums must fit");

// sides says what a product's matrices are to its blocks.
typedef struct {
	lines rows, lanes, out, addend;
	int row_count, lane_count, terms;
} sides;

FUNCTION sides sides_of(const product *p) {
	float *left = (float *)p->left, *right = (float *)p->right, *addend = (float *)p->addend;
	const int32_t *used = p->used;
	switch (p->layout) {
	case LAST_LAST:
		return (sides){{right, p->k, NULL, p->narrow}, {left, p->k, used}, {p->out, p->n, used}, {addend, p->n, used}, p->n, p->used_count, p->k};
	case LAST_FIRST:
		return (sides){{left, p->k, used}, {right, p->n, NULL, p->narrow}, {p->out, p->n, used}, {addend, p->n, used}, p->used_count, p->n, p->k};
	default:
		return (sides){{left, p->m, used}, {right, p->n, used}, {p->out, p->n}, {addend, p->n}, p->m, p->n, p->used_count};
	}
}

FUNCTION void keep_addend(const product *p, long start, long count) {
	if (p->addend) {
		memcpy(p->out + start, p->addend + start, 4 * count);
	} else {
		memset(p->out + start, 0, 4 * count);
	}
}

FUNCTION void plan(product *p, int threads) {
	bool summed = p->layout == FIRST_FIRST;
	long tokens = summed ? p->k : p->m, width = summed ? p->m : p->k;
	p->used_count = p->blocks = p->ranges = 0;
	for (int i = 0; i < tokens; i++) {
		if (!all_zeros(p->left + i * width, width)) {
			p->used[p->used_count++] = i;
		} else if (!summed) {
			keep_addend(p, (long)i * p->n, p->n);
		}
	}
	if (p->used_count == 0) {
		if (summed) keep_addend(p, 0, (long)p->m * p->n);
		return;
	}
	sides s = sides_of(p);
	int chunks = PARTS(places(s.terms, p->bf16), MOST_PLACES), vectors = PARTS(s.lane_count, LANES);
	p->chunk = PARTS(PARTS(s.terms, chunks), 2 * LANES) * 2 * LANES;
	p->blocks = PARTS(vectors, MIN(BLOCK_VECTORS / PANEL / places(p->chunk, p->bf16), MOST_PANELS) * PANEL);

	// Small pieces even out the threads' shares. But a sum of several chunks packs its lanes for each piece, and a small product isn't worth waking a thread.
	double work = (double)s.row_count * vectors * s.terms;
	int pieces = threads == 1 ? 1 : MIN((chunks > 1 ? 3 : 8) * threads, work / 1e5 + 1);
	p->ranges = MIN(PARTS(pieces, p->blocks), PARTS(s.row_count, LANES));
}

// spread writes rows of sums, with count lanes each, to the lines of a matrix. The addend may have no data.
FUNCTION void spread(lines to, lines addend, const float *sums, long pitch, int count, int rows) {
	for (int r = 0; r < rows; r++, sums += pitch) {
		float *out = line(to, r), *more = addend.data ? line(addend, r) : NULL;
		for (int i = 0; i < count; i += LANES) {
			floats x = load(sums + i, LANES);
			if (more) x += load(more + i, count - i);
			store(out + i, x, count - i);
		}
	}
}

INLINE void stage_line(float *to, const float *x, int terms, const bool bf16, const bool narrow) {
	_Pragma("GCC unroll 4") for (int place = 0; place < places(terms, bf16); place += LANES) *(floats *)(to + place) = along(x, place, terms, bf16, narrow);
}

// stage copies rows that the registers can't take as they are stored. Its constants give each kind a loop without branches.
FUNCTION lines stage(float *room, lines rows, int count, int terms, bool bf16) {
	lines staged = {room, PARTS(places(terms, bf16), LANES) * LANES};
	for (int r = 0; r < count; r++) {
		if (!bf16) {
			stage_line(line(staged, r), line(rows, r), terms, false, true);
		} else if (rows.narrow) {
			stage_line(line(staged, r), line(rows, r), terms, true, true);
		} else {
			stage_line(line(staged, r), line(rows, r), terms, true, false);
		}
	}
	return staged;
}

FUNCTION void multiply(const product *p, int piece, product_thread *thread) {
	sides s = sides_of(p);
	int part = piece / p->ranges, range = piece % p->ranges, panels = PARTS(s.lane_count, WIDE), groups = PARTS(s.row_count, LANES);
	int lane = panels * part / p->blocks * WIDE, lanes = MIN(panels * (part + 1) / p->blocks * WIDE, s.lane_count) - lane;
	int first_row = groups * range / p->ranges * LANES, end_row = MIN(groups * (range + 1) / p->ranges * LANES, s.row_count);
	bool turned = p->layout == LAST_LAST;

	long apart = (long)WIDE * places(p->chunk, p->bf16);
	float *staged = thread->scratch, *packed = staged + apart;
	errands soon;
	soon.count = 0;
	block b = {.panels = packed, .vectors = PARTS(lanes, LANES), .apart = apart, .errands = &soon, .bf16 = p->bf16};
	b.sums = packed + PARTS(lanes, WIDE) * apart, b.sums_pitch = b.vectors * LANES;

	for (int term = 0; term < s.terms; term += p->chunk, s.addend = s.out) {
		int terms = MIN(p->chunk, s.terms - term);
		if (turned && lanes <= FEW && !p->bf16 && terms % 8 == 0) {
			for (int row = first_row; row < end_row; row += LANES) {
				int count = MIN(LANES, end_row - row);
				multiply_few(b.sums, from(s.rows, row, term), count, from(s.lanes, lane, term), lanes, terms);
				spread(from(s.out, lane, row), s.addend.data ? from(s.addend, lane, row) : s.addend, b.sums, LANES, count, lanes);
			}
			continue;
		}
		b.places = places(terms, p->bf16);
		if (thread->block != part && turned) pack_along(packed, apart, from(s.lanes, lane, term), lanes, terms, p->bf16);
		if (thread->block != part && !turned) pack_across(packed, apart, from(s.lanes, term, lane), lanes, terms, p->bf16);
		thread->block = terms == s.terms ? part : -1;

		for (int row = first_row; row < end_row; row += LANES) {
			b.count = MIN(LANES, end_row - row);
			if (p->layout == FIRST_FIRST) {
				int in_panel = (row - first_row) % WIDE;
				if (in_panel == 0) pack_across(staged, 0, from(s.rows, term, row), MIN(WIDE, end_row - row), terms, p->bf16);
				b.rows = (lines){staged + in_panel, 1}, b.step = WIDE;
			} else if (p->bf16 || s.rows.narrow) {
				b.rows = stage(staged, from(s.rows, row, term), b.count, terms, p->bf16), b.step = 1;
			} else {
				b.rows = from(s.rows, row, term), b.step = 1;
			}
			int i = turned ? lane : row, column = turned ? row : lane;
			lines out = from(s.out, i, column), addend = s.addend.data ? from(s.addend, i, column) : s.addend;
			if (addend.data) foresee(&soon, addend, turned ? lanes : b.count, turned ? b.count : lanes);
			if (addend.data != out.data) foresee(&soon, out, turned ? lanes : b.count, turned ? b.count : lanes);
			if (p->layout != FIRST_FIRST) {
				foresee(&soon, from(s.rows, row + LANES, term), MIN(LANES, end_row - row - LANES), terms);
			} else if (row + WIDE < end_row) {
				foresee(&soon, from(s.rows, term, row + WIDE), terms, LANES);
			}
			multiply_block(&b);
			(turned ? unpack : spread)(out, addend, b.sums, b.sums_pitch, lanes, b.count);
		}
	}
}
