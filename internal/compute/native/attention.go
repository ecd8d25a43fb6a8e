package native

/*
#include "native.h"

static void attend(keys k, queries q, float *scratch) { chosen->attend(&k, &q, scratch); }
static void weigh(keys k, queries q, float *weights, int nodes, float *scratch) { chosen->weigh(&k, &q, weights, nodes, scratch); }
static void attend_backward(keys k, queries q, float *d_attended, float *dq, float *own, float *scratch) {
	chosen->attend_backward(&k, &q, d_attended, dq, own, scratch);
}
static void settle(keys d, queries q, float *own) { chosen->settle(&d, &q, own); }
*/
import "C"

import (
	"slices"
	"sync"
	"unsafe"
)

// Heads is the shape of attention.
type Heads struct{ Query, KV, Dim int }

// Mask says that node i of a tree sees node j if j <= i < Ends[j], with Bias[j] added to the logit.
// Unless Window is 0, Positions[i] - Positions[j] must also be less than that.
type Mask struct {
	Ends, Positions []int32
	Bias            []float32
	Window          int
}

// Keys is one layer's keys and values for the nodes of a tree.
type Keys struct {
	Heads
	Mask

	k, v                              []*C.float // by page
	pageTokens, tokenPitch, headPitch int
}

// AddTile appends keys and values [tokens, KV, Dim], which must lie outside Go's heap. All tiles have the same size.
func (k *Keys) AddTile(keys, values []float32) {
	k.k, k.v = append(k.k, first(keys)), append(k.v, first(values))
	k.pageTokens, k.tokenPitch, k.headPitch = len(keys)/(k.KV*k.Dim), k.KV*k.Dim, k.Dim
}

// Queries is some consecutive nodes. Q, already scaled, and Attended are [nodes, Query, Dim]; LogSum is [nodes, Query].
type Queries struct {
	Keys                *Keys
	Node                int
	Q, Attended, LogSum []float32
}

func (q Queries) count() int { return len(q.LogSum) / q.Keys.Query }

// Slice keeps the nodes from start up to end, counted from the first.
func (q Queries) Slice(start, end int) Queries {
	heads, floats := q.Keys.Query, q.Keys.Query*q.Keys.Dim
	return Queries{q.Keys, q.Node + start, q.Q[start*floats : end*floats], q.Attended[start*floats : end*floats],
		q.LogSum[start*heads : end*heads]}
}

// A piece is the work of one call: some queries, in the heads that share a key head.
type piece struct {
	Queries
	kvHead int
}

func (q Queries) appendPieces(pieces []piece, tokens int) []piece {
	for start := 0; start < q.count(); start += tokens {
		for head := range q.Keys.KV {
			pieces = append(pieces, piece{q.Slice(start, min(start+tokens, q.count())), head})
		}
	}
	return pieces
}

// over describes the piece to C, with the given keys or their cotangents.
func (p piece) over(k *Keys) (C.keys, C.queries) {
	last := p.Node + p.count() - 1
	_, _, _ = k.k[last/k.pageTokens], k.Ends[last], k.Bias[last] // C checks no bounds
	if k.Window > 0 {
		_ = k.Positions[last]
	}
	return C.keys{
			heads: C.int(k.Query), kv_heads: C.int(k.KV), dim: C.int(k.Dim), page_tokens: C.int(k.pageTokens), token_pitch: C.int(k.tokenPitch), head_pitch: C.int(k.headPitch),
			k: &k.k[0], v: &k.v[0], ends: (*C.int32_t)(&k.Ends[0]), bias: first(k.Bias),
			positions: (*C.int32_t)(unsafe.SliceData(k.Positions)), window: C.int(k.Window),
		}, C.queries{
			node: C.int(p.Node), count: C.int(p.count()), kv_head: C.int(p.kvHead), q: first(p.Q), attended: first(p.Attended), log_sum: first(p.LogSum),
		}
}

func first(values []float32) *C.float { return (*C.float)(unsafe.SliceData(values)) }

// scratch is one call's working memory. Between calls own is all zeros.
type scratch struct{ kernel, own []float32 }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (s *scratch) forKernel(h Heads) *C.float {
	return aligned(&s.kernel, (5*(h.Dim+C.WIDEST)+2*C.RUN)*C.WIDEST)
}

// aligned grows a buffer, and returns room for n floats in it that begins with a cache line.
func aligned(buffer *[]float32, n int) *C.float {
	if len(*buffer) < n+16 {
		*buffer = make([]float32, 2*n)
	}
	return first((*buffer)[-uintptr(unsafe.Pointer(first(*buffer)))%64/4:])
}

// Attend sets Attended and LogSum for all the queries, on all cores.
func Attend(queries ...Queries) {
	var pieces []piece
	for _, q := range queries {
		pieces = q.appendPieces(pieces, 48)
	}
	Each(len(pieces), func(i int) {
		p, s := pieces[i], scratches.Get().(*scratch)
		keys, queries := p.over(p.Keys)
		C.attend(keys, queries, s.forKernel(p.Keys.Heads))
		scratches.Put(s)
	})
}

// Weigh adds to weights [Query, nodes] the attention on each node, summed over the queries. [Attend] has been called for them.
func (q Queries) Weigh(weights []float32) {
	s, nodes := scratches.Get().(*scratch), len(weights)/q.Keys.Query
	_ = weights[:nodes][q.Node+q.count()-1]
	for _, p := range q.appendPieces(nil, q.count()) {
		keys, queries := p.over(q.Keys)
		C.weigh(keys, queries, first(weights), C.int(nodes), s.forKernel(q.Keys.Heads))
	}
	scratches.Put(s)
}

// Backward takes the cotangent of Attended. It sets that of Q in dq, which begins as zeros, and adds those of the keys and values to d.
// A query whose cotangent is zero costs nothing. The sums are made in the same order on any number of cores.
func (q Queries) Backward(dAttended, dq []float32, d *Keys) {
	h, lanes := q.Keys.Heads, int(best.kernels.lanes)
	padded := (h.Dim + lanes - 1) / lanes * lanes
	pieces := q.appendPieces(nil, 96)
	slices.Reverse(pieces) // later nodes mostly see more, and the longest pieces should come first
	settled := make([]chan struct{}, len(pieces))
	for i := range settled {
		settled[i] = make(chan struct{})
	}
	Each(len(pieces), func(i int) {
		defer close(settled[i])
		p, s := pieces[i], scratches.Get().(*scratch)
		at := (p.Node - q.Node) * h.Query * h.Dim
		own := aligned(&s.own, 2*(p.Node+p.count())*padded)
		keys, queries := p.over(q.Keys)
		C.attend_backward(keys, queries, first(dAttended[at:at+len(p.Q)]), first(dq[at:at+len(p.Q)]), own, s.forKernel(h))
		if i >= h.KV {
			<-settled[i-h.KV]
		}
		keys, queries = p.over(d)
		C.settle(keys, queries, own)
		scratches.Put(s)
	})
}
