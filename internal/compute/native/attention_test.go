package native_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/heed/heed/internal/compute/native"
)

const nodes = 250

// A scene is a tree with a branch, a second root and biases, and one layer's arrays for it.
type scene struct {
	native.Heads
	native.Mask
	q, k, v []float32
}

func newScene(h native.Heads) *scene {
	mask := native.Mask{Ends: make([]int32, nodes), Positions: make([]int32, nodes), Bias: make([]float32, nodes)}
	s := &scene{h, mask, draw(1, nodes*h.Query*h.Dim), draw(2, nodes*h.KV*h.Dim), draw(3, nodes*h.KV*h.Dim)}
	for i := range s.q {
		s.q[i] /= float32(math.Sqrt(float64(h.Dim)))
	}
	for j := range s.Ends {
		if s.Ends[j] = 200; j >= 200 {
			s.Ends[j] = nodes
		} else if 60 <= j && j < 140 {
			s.Ends[j] = 140
		}
		for _, end := range s.Ends[:j] {
			if j < int(end) { // an ancestor
				s.Positions[j]++
			}
		}
	}
	s.Bias[0], s.Bias[5], s.Bias[80], s.Bias[190] = float32(math.Inf(-1)), 3, -200, float32(math.Inf(-1))
	return s
}

func (s *scene) cache(t *testing.T, k, v []float32) *native.Layer {
	l := new(native.Layer)
	l.Write(s.Heads, 0, k, v)
	t.Cleanup(l.Free)
	return l
}

func (s *scene) attend(l *native.Layer) native.Queries {
	q := native.Queries{Keys: l.Keys(s.Heads, s.Mask), Q: s.q, Attended: make([]float32, len(s.q)),
		LogSum: make([]float32, nodes*s.Query)}
	native.Attend(q.Slice(0, 1), q.Slice(1, nodes))
	return q
}

// formula gives, in float64, what is attended to, each head's sum of weights on each node, and the gradient of attended·cotangent.
func (s *scene) formula(cotangent []float32) (attended, weights, dq, dk, dv []float64) {
	attended, dq, weights = make([]float64, len(s.q)), make([]float64, len(s.q)), make([]float64, s.Query*nodes)
	dk, dv = make([]float64, len(s.k)), make([]float64, len(s.v))
	dot := func(a, b []float32) (sum float64) {
		for d := range s.Dim {
			sum += float64(a[d]) * float64(b[d])
		}
		return sum
	}
	for row := range nodes * s.Query {
		i, head, at := row/s.Query, row%s.Query, row*s.Dim
		key := func(j int) int { return (j*s.KV + head/(s.Query/s.KV)) * s.Dim }
		p, sum, mean := make([]float64, i+1), math.SmallestNonzeroFloat64, 0.0
		for j := range p {
			if i < int(s.Ends[j]) && (s.Window == 0 || int(s.Positions[i]-s.Positions[j]) < s.Window) {
				p[j] = math.Exp(dot(s.q[at:], s.k[key(j):]) + float64(s.Bias[j]))
				sum += p[j]
			}
		}
		for j := range p {
			p[j] /= sum
			mean += p[j] * dot(cotangent[at:], s.v[key(j):])
		}
		for j := range p {
			weights[head*nodes+j] += p[j]
			dLogit := p[j] * (dot(cotangent[at:], s.v[key(j):]) - mean)
			for d := range s.Dim {
				attended[at+d] += p[j] * float64(s.v[key(j)+d])
				dq[at+d] += dLogit * float64(s.k[key(j)+d])
				dk[key(j)+d] += dLogit * float64(s.q[at+d])
				dv[key(j)+d] += p[j] * float64(cotangent[at+d])
			}
		}
	}
	return attended, weights, dq, dk, dv
}

func wantNear(t *testing.T, name string, got []float32, want []float64) {
	t.Helper()
	for i := range want {
		if !(math.Abs(float64(got[i])-want[i]) < 5e-5*max(1, math.Abs(want[i]))) {
			t.Fatalf("%s[%d] = %g, want %g", name, i, got[i], want[i])
		}
	}
}

func (s *scene) backward(q native.Queries, cotangent []float32) (dq, dk, dv []float32) {
	d := &native.Keys{Heads: s.Heads, Mask: s.Mask}
	dq, dk, dv = make([]float32, len(s.q)), make([]float32, len(s.k)), make([]float32, len(s.v))
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(&dk[0])
	pins.Pin(&dv[0])
	d.AddTile(dk, dv)
	q.Backward(cotangent, dq, d)
	return dq, dk, dv
}

func TestAttentionAndItsGradientEqualTheFormula(t *testing.T) {
	for _, c := range []struct{ query, kv, dim, window int }{{6, 2, 10, 0}, {2, 2, 64, 0}, {7, 1, 128, 0}, {4, 1, 256, 70}, {2, 2, 10, 7}} {
		h := native.Heads{Query: c.query, KV: c.kv, Dim: c.dim}
		s := newScene(h)
		s.Window = c.window
		cotangent := draw(4, len(s.q))
		clear(cotangent[100*h.Query*h.Dim : 170*h.Query*h.Dim])
		attended, weights, dq, dk, dv := s.formula(cotangent)
		native.WithEachSet(t, func(t *testing.T) {
			q, gotWeights := s.attend(s.cache(t, s.k, s.v)), make([]float32, len(weights))
			q.Weigh(gotWeights)
			gotDQ, gotDK, gotDV := s.backward(q, cotangent)
			wantNear(t, "attended", q.Attended, attended)
			wantNear(t, "weights", gotWeights, weights)
			wantNear(t, "dq", gotDQ, dq)
			wantNear(t, "dk", gotDK, dk)
			wantNear(t, "dv", gotDV, dv)
		})
	}
}

func TestTheGradientHasTheSameBitsOnAnyNumberOfCores(t *testing.T) {
	s := newScene(native.Heads{Query: 4, KV: 1, Dim: 16})
	q, cotangent := s.attend(s.cache(t, s.k, s.v)), draw(4, len(s.q))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := slices.Concat(s.backward(q, cotangent))
	runtime.GOMAXPROCS(8)
	for range 20 {
		if !slices.Equal(slices.Concat(s.backward(q, cotangent)), want) {
			t.Fatal("the gradient changed")
		}
	}
}

func TestAttentionKeepsANaN(t *testing.T) {
	s := newScene(native.Heads{Query: 2, KV: 1, Dim: 8})
	s.q[149*16] = float32(math.NaN())
	native.WithEachSet(t, func(t *testing.T) {
		if got := s.attend(s.cache(t, s.k, s.v)).Attended; !math.IsNaN(float64(got[149*16])) || math.IsNaN(float64(got[150*16])) {
			t.Errorf("the broken query attended to %g, and the next to %g", got[149*16], got[150*16])
		}
	})
}

func TestWritingToASharedPageLeavesItsOtherHolderAlone(t *testing.T) {
	first, second := newScene(native.Heads{Query: 2, KV: 2, Dim: 10}), newScene(native.Heads{Query: 2, KV: 2, Dim: 10})
	a := first.cache(t, first.k, first.v)
	b := a.Share()
	defer b.Free()
	second.k[90*20], second.v[90*20] = 2, 5
	b.Write(second.Heads, 90, second.k[90*20:91*20], second.v[90*20:91*20])
	want, _, _, _, _ := first.formula(first.q)
	wantNear(t, "the first", first.attend(a).Attended, want)
	a.Free()
	want, _, _, _, _ = second.formula(second.q)
	wantNear(t, "the second", second.attend(&b).Attended, want)
}
