// The vector arithmetic that products and attention share. It is compiled for each instruction set, which defines
// LANES, the floats in a vector; STRIP, the rows whose sums fit the registers; and TARGET, its functions' attribute.

#include <string.h>
#if LANES > 4
#include <immintrin.h>
#endif

#include "native.h"

#define FUNCTION static TARGET
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PARTS(n, size) (((n) + (size) - 1) / (size))

enum { PANEL = 3, WIDE = PANEL * LANES }; // the vectors, and the lanes, that are multiplied at once

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t pair __attribute__((may_alias));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

// GCC would convert half a vector at a time.
#if LANES == 16
#define WIDEN(h) (bits)_mm512_cvtepu16_epi32((__m256i)h)
#elif LANES == 8
#define WIDEN(h) (bits)_mm256_cvtepu16_epi32((__m128i)h)
#else
#define WIDEN(h) __builtin_convertvector(h, bits)
#endif

INLINE floats splat(float x) { return x - (floats){0}; }
INLINE floats choose(ints mask, floats yes, floats no) { return (floats)((mask & (ints)yes) | (~mask & (ints)no)); }

// load reads up to n floats, and fills up with zeros.
INLINE floats load(const float *from, int n) {
	if (__builtin_expect(n >= LANES, 1)) return *(const floats *)from;
	floats x = {0};
	memcpy(&x, from, 4 * MAX(n, 0));
	return x;
}

INLINE void store(float *to, floats x, int n) {
	if (__builtin_expect(n >= LANES, 1)) {
		*(floats *)to = x;
		return;
	}
	floats copy = x;
	memcpy(to, &copy, 4 * n);
}

FUNCTION bool all_zeros(const float *x, int n) {
	if (x[0] != 0) return false;
	bits any = {0};
	for (int i = 0; i < n; i += LANES) any |= (bits)load(x + i, n - i) << 1;
	uint32_t all = 0;
	for (int i = 0; i < LANES; i++) all |= any[i];
	return all == 0;
}

#if LANES == 16
#define ZIP(i) i, 16 + i, 1 + i, 17 + i, 2 + i, 18 + i, 3 + i, 19 + i, 4 + i, 20 + i, 5 + i, 21 + i, 6 + i, 22 + i, 7 + i, 23 + i
#elif LANES == 8
#define ZIP(i) i, 8 + i, 1 + i, 9 + i, 2 + i, 10 + i, 3 + i, 11 + i
#else
#define ZIP(i) i, 4 + i, 1 + i, 5 + i
#endif
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ints){__VA_ARGS__})
#endif

INLINE void transpose(floats x[LANES]) {
	UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
		floats y[LANES];
		UNROLLED for (int i = 0; i < LANES / 2; i++) {
			y[2 * i] = SHUFFLE(x[i], x[i + LANES / 2], ZIP(0));
			y[2 * i + 1] = SHUFFLE(x[i], x[i + LANES / 2], ZIP(LANES / 2));
		}
		UNROLLED for (int i = 0; i < LANES; i++) x[i] = y[i];
	}
}

// In bf16 a float's place holds a pair: of each 2 * LANES terms of a sum, term i and term LANES + i.
INLINE int places(int terms, bool bf16) { return bf16 ? PARTS(terms, 2 * LANES) * LANES : terms; }

INLINE bits rounded(floats x) { return (bits)choose(x == x, (floats)((bits)x + 0x7fff + ((bits)x >> 16 & 1)), splat(__builtin_nanf(""))); }
INLINE floats paired(floats first, floats second) { return (floats)(rounded(first) >> 16 | (rounded(second) & 0xffff0000)); }

INLINE floats add_product(floats sum, floats a, floats b, bool bf16) {
	if (!bf16) return sum + a * b;
#ifdef BF16_INSTRUCTION
	__asm__(BF16_INSTRUCTION " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
#else
	return sum + (floats)((bits)a & 0xffff0000) * (floats)((bits)b & 0xffff0000) + (floats)((bits)a << 16) * (floats)((bits)b << 16);
#endif
}

// lines are the rows of a matrix: all of them, or those listed.
typedef struct {
	float *data;
	long pitch;
	const int32_t *list;
	bool narrow; // the data is in bf16, so only fetch may read it
} lines;

INLINE float *after(const float *x, long values, bool narrow) { return (float *)((char *)x + values * (narrow ? 2 : 4)); }
INLINE float *line(lines l, int i) { return after(l.data, (l.list ? l.list[i] : i) * l.pitch, l.narrow); }

// from gives the lines from one on, each from a column on.
INLINE lines from(lines l, int i, int column) {
	return (lines){after(l.data, column + (l.list ? 0 : i * l.pitch), l.narrow), l.pitch, l.list ? l.list + i : NULL, l.narrow};
}

// fetch reads a vector from a column on, in a line of count values.
INLINE floats fetch(const float *x, int column, int count, bool narrow) {
	if (!narrow) return load(x + column, count - column);
	halves h = {0};
	if (__builtin_expect(count - column >= LANES, 1)) {
		h = *(const halves *)after(x, column, true);
	} else {
		halves few = {0};
		memcpy(&few, after(x, column, true), 2 * MAX(count - column, 0));
		h = few;
	}
	return (floats)(WIDEN(h) << 16);
}

// along reads a vector of places from a line of terms.
INLINE floats along(const float *x, int place, int terms, bool bf16, bool narrow) {
	if (!bf16) return fetch(x, place, terms, narrow);
	return paired(fetch(x, 2 * place, terms, narrow), fetch(x, 2 * place + LANES, terms, narrow));
}

// pack_along lays out count lines of terms with one line in each lane, as panels [places, WIDE] that begin apart floats from each other.
FUNCTION void pack_along(float *panels, long apart, lines l, int count, int terms, bool bf16) {
	for (int first = 0; first < count; first += LANES) {
		floats *to = (floats *)(panels + first / WIDE * apart + first % WIDE);
		const float *these[LANES];
		for (int i = 0; i < LANES; i++) these[i] = line(l, MIN(first + i, count - 1));
		for (int place = 0; place < places(terms, bf16); place += LANES) {
			floats x[LANES];
			UNROLLED for (int i = 0; i < LANES; i++) x[i] = along(these[i], place, terms, bf16, false);
			transpose(x);
			UNROLLED for (int i = 0; i < LANES; i++) to[(place + i) * PANEL] = x[i];
		}
	}
}

// pack_across lays out the same way count columns of lines that are each one term.
FUNCTION void pack_across(float *panels, long apart, lines l, int count, int terms, bool bf16) {
	enum { AHEAD = 12 }; // lines lie too far apart for the CPU to foresee
	for (int place = 0; place < places(terms, bf16); place++) {
		int term = bf16 ? place + place / LANES * LANES : place;
		const float *first = line(l, MIN(term, terms - 1)), *later = line(l, MIN(term + AHEAD, terms - 1));
		const float *second = bf16 && term + LANES < terms ? line(l, term + LANES) : NULL;
		float *to = panels + place * WIDE;
		for (int i = 0; i < count; to += apart) {
			UNROLLED for (int v = 0; v < PANEL && i < count; v++, i += LANES) {
				__builtin_prefetch(after(later, i, l.narrow));
				floats x = term < terms ? fetch(first, i, count, l.narrow) : splat(0);
				if (bf16) x = paired(x, second ? fetch(second, i, count, l.narrow) : splat(0));
				((floats *)to)[v] = x;
			}
		}
	}
}

// unpack undoes pack_along for up to LANES rows of sums, which are a pitch apart and have a lane for each of count lines. The addend may have no data.
FUNCTION void unpack(lines to, lines addend, const float *sums, long pitch, int count, int rows) {
	for (int first = 0; first < count; first += LANES) {
		floats x[LANES];
		UNROLLED for (int i = 0; i < LANES; i++) x[i] = *(const floats *)(sums + MIN(i, rows - 1) * pitch + first);
		transpose(x);
		UNROLLED for (int i = 0; i < LANES; i++) {
			if (first + i < count && addend.data) x[i] += load(line(addend, first + i), rows);
			if (first + i < count) store(line(to, first + i), x[i], rows);
		}
	}
}

// errands are cache lines that will be needed soon. A block asks for them one by one as it goes, and so doesn't wait for them.
typedef struct {
	int count;
	const float *lines[2048];
} errands;

FUNCTION void foresee(errands *e, lines l, int count, int width) {
	int n = e->count, each = PARTS(width, l.narrow ? 32 : 16);
	for (int i = 0; i < count && n + each < (int)(sizeof e->lines / sizeof *e->lines); i++) {
		const float *x = line(l, i);
		UNROLLED for (int at = 0; at < each; at++) e->lines[n++] = x + 16 * at;
	}
	e->count = n;
}

// A block is the work of the registers: sums[row][lane] = the sum over places of rows[row][place * step] * panels[place][lane].
typedef struct {
	lines rows;
	int count, places;
	long step;
	errands *errands; // may be NULL

	const float *panels;
	int vectors;
	long apart;

	float *sums;
	long sums_pitch;
	bool add, bf16;
} block;

INLINE void multiply_strip(const block *b, int row, int vector, uintptr_t errand, long pace, const int vectors, const bool bf16) {
	const float *rows[STRIP], *lanes = b->panels + vector / PANEL * b->apart;
	floats sums[STRIP][PANEL];
	UNROLLED for (int r = 0; r < STRIP; r++) {
		rows[r] = line(b->rows, MIN(row + r, b->count - 1));
		UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
	}
	const long step = b->step, end = b->places * step;
	for (long at = 0; at < end; at += step, lanes += WIDE, errand += pace) {
		floats x[PANEL];
		__builtin_prefetch(*(const float **)(errand & -sizeof(float *)), 0, 2);
		UNROLLED for (int v = 0; v < vectors; v++) x[v] = ((const floats *)lanes)[v];
		UNROLLED for (int r = 0; r < STRIP; r++) {
			floats y = bf16 ? (floats)(((const pair *)rows[r])[at] + (ints){0}) : splat(rows[r][at]);
			UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = add_product(sums[r][v], x[v], y, bf16);
		}
	}
	const bool add = b->add;
	const int count = b->count - row;
	const long sums_pitch = b->sums_pitch;
	float *to = b->sums + row * sums_pitch + vector * LANES;
	UNROLLED for (int r = 0; r < STRIP; r++, to += sums_pitch) {
		if (r < count && add) UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += ((floats *)to)[v];
		if (r < count) UNROLLED for (int v = 0; v < vectors; v++) ((floats *)to)[v] = sums[r][v];
	}
}

// Each shape is a function of its own, so that its sums have the registers to themselves.
#define STRIP_FUNCTION(name, vectors, bf16) \
	FUNCTION void name(const block *b, int row, int vector, uintptr_t errand, long pace) { multiply_strip(b, row, vector, errand, pace, vectors, bf16); }
STRIP_FUNCTION(one_vector, 1, false)
STRIP_FUNCTION(two_vectors, 2, false)
STRIP_FUNCTION(three_vectors, 3, false)
STRIP_FUNCTION(one_of_pairs, 1, true)
STRIP_FUNCTION(two_of_pairs, 2, true)
STRIP_FUNCTION(three_of_pairs, 3, true)

FUNCTION void multiply_block(const block *b) {
	static void (*const strips[2][PANEL])(const block *, int, int, uintptr_t, long) = {{one_vector, two_vectors, three_vectors}, {one_of_pairs, two_of_pairs, three_of_pairs}};
	// Each step moves pace bytes along the list of errands. The last strips take no more than is left.
	long left = b->errands ? b->errands->count * sizeof(float *) : 0;
	long pace = PARTS(left, PARTS(b->count, STRIP) * PARTS(b->vectors, PANEL) * b->places);
	uintptr_t errand = left ? (uintptr_t)b->errands->lines : (uintptr_t)&b->panels;
	for (int row = 0; row < b->count; row += STRIP) {
		for (int vector = 0; vector < b->vectors; vector += PANEL) {
			if (pace * b->places > left) pace = left / b->places;
			strips[b->bf16][MIN(b->vectors - vector, PANEL) - 1](b, row, vector, left ? errand : (uintptr_t)&b->panels, pace);
			errand += pace * b->places, left -= pace * b->places;
		}
	}
	if (b->errands) b->errands->count = 0;
}
