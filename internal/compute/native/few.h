// The forward product of a few tokens, as in decoding, where they would leave most lanes empty. Here the weights' rows take
// the lanes, and are turned as they stream from memory. Each sum has the same order as in a block, and so the same bits.

enum {
	FEW = 8,      // tokens
	TOGETHER = 4, // of them share a reading of the weights
};

// quads reads four words from every fourth line.
INLINE floats quads(const float *const *x, int word) {
#if LANES == 16
	__m256 low = _mm256_loadu2_m128(x[4] + word, x[0] + word), high = _mm256_loadu2_m128(x[12] + word, x[8] + word);
	return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
#elif LANES == 8
	return _mm256_loadu2_m128(x[4] + word, x[0] + word);
#else
	return load(x[0] + word, LANES);
#endif
}

#define ZIP_QUAD(i) i, LANES + i, 1 + i, LANES + 1 + i
#if LANES == 16
#define ZIP_QUADS(i) ZIP_QUAD(i), ZIP_QUAD(4 + i), ZIP_QUAD(8 + i), ZIP_QUAD(12 + i)
#elif LANES == 8
#define ZIP_QUADS(i) ZIP_QUAD(i), ZIP_QUAD(4 + i)
#else
#define ZIP_QUADS(i) ZIP_QUAD(i)
#endif

// columns reads four words from each of LANES lines, with a line in each lane.
INLINE void columns(floats c[4], const float *const *x, int word) {
	UNROLLED for (int i = 0; i < 4; i++) c[i] = quads(x + i, word);
	UNROLLED for (int round = 0; round < 2; round++) {
		floats a = c[0], b = c[1];
		c[0] = SHUFFLE(a, c[2], ZIP_QUADS(0)), c[1] = SHUFFLE(a, c[2], ZIP_QUADS(2));
		c[2] = SHUFFLE(b, c[3], ZIP_QUADS(0)), c[3] = SHUFFLE(b, c[3], ZIP_QUADS(2));
	}
}

// sum_rows gives each token its sums with count rows. It asks meanwhile for the LANES rows that will be next.
INLINE void sum_rows(floats *sums, lines rows, int count, const float *const *x, int terms, const int tokens, const bool narrow) {
	const int each = narrow ? 2 : 1, words = terms / each; // terms in a word, and words in a row
	const float *these[LANES], *later = line(rows, LANES);
	for (int r = 0; r < LANES; r++) these[r] = line(rows, MIN(r, count - 1));
	floats sum[TOGETHER] = {0};
	for (int word = 0, ahead = 0; word < words; word += 4) {
		UNROLLED for (int i = 0; i < LANES / 4; i++) __builtin_prefetch(later + ahead + 16 * i, 0, 2);
		if ((ahead += 4 * LANES) >= words) later += rows.pitch / each, ahead -= words;
		floats c[4];
		columns(c, these, word);
		UNROLLED for (int i = 0; i < 4 * each; i++) {
			floats w = !narrow ? c[i] : i % 2 ? (floats)((bits)c[i / 2] & 0xffff0000) : (floats)((bits)c[i / 2] << 16);
			UNROLLED for (int t = 0; t < tokens; t++) sum[t] = add_product(sum[t], w, splat(x[t][word * each + i]), false);
		}
	}
	UNROLLED for (int t = 0; t < tokens; t++) sums[t] = sum[t];
}

// multiply_few gives sums [tokens, LANES] for up to that many rows. The terms must be a multiple of 8.
FUNCTION void multiply_few(float *sums, lines rows, int count, lines x, int tokens, int terms) {
	for (int first = 0; first < tokens; first += TOGETHER) {
		const float *these[TOGETHER];
		for (int t = 0; t < TOGETHER; t++) these[t] = line(x, MIN(first + t, tokens - 1));
		floats *to = (floats *)sums + first;
		bool alone = first + 1 == tokens;
		if (alone && rows.narrow) sum_rows(to, rows, count, these, terms, 1, true);
		if (alone && !rows.narrow) sum_rows(to, rows, count, these, terms, 1, false);
		if (!alone && rows.narrow) sum_rows(to, rows, count, these, terms, TOGETHER, true);
		if (!alone && !rows.narrow) sum_rows(to, rows, count, these, terms, TOGETHER, false);
	}
}
