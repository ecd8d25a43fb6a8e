package model

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"
	"pgregory.net/rapid"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/testkit/golden"
)

// load gives a model whose tiles are so small that short sequences span several.
func load(t testing.TB, dir string) *Model {
	m := golden.Must(golden.Must(Open(dir)).Load(t.Context(), xlatest.Device(t), Options{}))
	m.tileSize = 16
	return m
}

// asOnGPU has the CPU's plugin run the kernels that a GPU would.
func (m *Model) asOnGPU() { m.gpu, m.ownProducts = true, false }

// onEitherDevice runs a test with the kernels of a CPU, and with those of a GPU.
// gemma3 has layers with a sliding window, longer than a tile, and one without.
func onEitherDevice(t *testing.T, family string, test func(*testing.T, *Model)) {
	for _, name := range []string{"CPU", "GPU"} {
		m := load(t, golden.Model(family))
		if name == "GPU" {
			m.asOnGPU()
		}
		t.Run(family+" "+name, func(t *testing.T) { test(t, m) })
	}
}

// sequence trains the last n of the ids.
func sequence(n int, ids ...int32) *data.Sequence {
	span := data.Span{Start: len(ids) - n, End: len(ids)}
	return &data.Sequence{IDs: ids, Steps: []data.Step{{Trained: span, Ratio: span, Action: span}}}
}

func count(from, n int) []int32 {
	ids := make([]int32, n)
	for i := range ids {
		ids[i] = int32(from + i%100)
	}
	return ids
}

func score(m *Model, sequences ...*data.Sequence) []float32 {
	return golden.Must(m.Forward(context.Background(), data.Pack(sequences), Want{})).LogProbs
}

// differentiate adds the gradient to grads, and returns the log-probabilities.
func differentiate(m *Model, grads Tensors, cotangents []float32, sequences ...*data.Sequence) []float32 {
	pass := golden.Must(m.Forward(context.Background(), data.Pack(sequences), Want{Backward: true}))
	if err := pass.Backward(cotangents, grads); err != nil {
		panic(err)
	}
	return pass.LogProbs
}

func flatten(m *Model, t Tensors) (values []float32) {
	for _, name := range t.Names() {
		values = append(values, device.Download[float32](m.device, t[name])...)
	}
	return values
}

// apart is the L2 distance between a and b, as a share of b's length.
func apart(a, b []float32) float64 {
	var distance, length float64
	for i := range b {
		distance, length = math.Hypot(distance, float64(a[i]-b[i])), math.Hypot(length, float64(b[i]))
	}
	return distance / (length + 1e-20)
}

// stepsOf gives a golden's steps, and their trained tokens' log-probabilities.
func stepsOf(g *golden.File) (sequences []*data.Sequence, logProbs []float64) {
	for _, row := range g.Rows {
		for _, step := range row.Steps {
			sequences, logProbs = append(sequences, sequence(len(step.LogProbs), step.IDs...)), append(logProbs, step.LogProbs...)
		}
	}
	return sequences, logProbs
}

func TestLogProbabilitiesEqualTransformers(t *testing.T) {
	for _, family := range golden.Families() {
		t.Run(family, func(t *testing.T) {
			sequences, want := stepsOf(golden.Read(t, family))
			got := score(load(t, golden.Model(family)), sequences...)
			if len(got) != len(want) || len(got) == 0 {
				t.Fatalf("%d scores, want %d", len(got), len(want))
			}
			for i := range want {
				golden.Near(t, fmt.Sprint("target ", i), float64(got[i]), want[i], 2e-5)
			}
		})
	}
}

// The goldens hold the CPU's kernels to transformers, and this holds the GPU's to those.
func TestAGPUsKernelsGiveWhatACPUsDo(t *testing.T) {
	boosted := sequence(20, count(10, 45)...)
	boosted.Bias = data.Bias{Spans: []data.Span{{Start: 12, End: 20}}, Value: 2}
	tree := data.Pack([]*data.Sequence{sequence(5, count(10, 40)...), boosted, sequence(3, count(60, 30)...)})
	var results [][][]float32
	onEitherDevice(t, "gemma3", func(t *testing.T, m *Model) {
		grads := golden.Must(m.Zeros())
		defer grads.Free()
		logProbs := differentiate(m, grads, slices.Repeat([]float32{1}, len(tree.Targets)), tree.Sequences...)
		pass := golden.Must(m.Forward(t.Context(), tree, Want{Attention: true, ByNode: true}))
		values := pass.ByNode
		for _, layer := range slices.Concat(pass.Attention...) {
			for _, head := range layer {
				values = append(values, head[:]...)
			}
		}
		var attention []float32
		for _, value := range values {
			attention = append(attention, float32(value))
		}
		results = append(results, [][]float32{logProbs, flatten(m, grads), attention})
	})
	for i, name := range []string{"log-probabilities", "gradients", "attention"} {
		if d := apart(results[1][i], results[0][i]); !(d < 1e-5) || slices.Max(results[0][i]) == slices.Min(results[0][i]) {
			t.Errorf("%s differ by %g, or are all the same", name, d)
		}
	}
}

func TestTreeScoresAsItsSequencesDoOneByOne(t *testing.T) {
	onEitherDevice(t, "gemma3", testTreeScores)
}

func testTreeScores(t *testing.T, m *Model) {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.checks", "40")
	rapid.Check(t, func(t *rapid.T) {
		var sequences []*data.Sequence
		var cotangents [][]float32
		for range rapid.IntRange(1, 6).Draw(t, "sequences") {
			var ids []int32
			var bias data.Bias
			if len(sequences) > 0 {
				parent := rapid.SampledFrom(sequences).Draw(t, "parent")
				ids, bias = slices.Clone(parent.IDs[:rapid.IntRange(0, len(parent.IDs)).Draw(t, "shared")]), parent.Bias
			}
			more := rapid.IntRange(max(0, 2-len(ids)), 40).Draw(t, "more")
			ids = append(ids, rapid.SliceOfN(rapid.Int32Range(3, 9), more, more).Draw(t, "ids")...)
			n := rapid.IntRange(1, len(ids)-1).Draw(t, "trained")
			scale := rapid.SampledFrom([]float32{1, 0}).Draw(t, "scale") // a whole branch of zeros is skipped
			values := rapid.SliceOfN(rapid.SampledFrom([]float32{scale, -2 * scale, 0}), n, n).Draw(t, "cotangents")
			s := sequence(n, ids...)
			if s.Bias = bias; rapid.Bool().Draw(t, "another bias") {
				s.Bias = drawBias(t, len(ids))
			}
			sequences, cotangents = append(sequences, s), append(cotangents, values)
		}

		together, singly := golden.Must(m.Zeros()), golden.Must(m.Zeros())
		defer together.Free()
		defer singly.Free()
		got := differentiate(m, together, slices.Concat(cotangents...), sequences...)
		var want []float32
		for i, s := range sequences {
			want = append(want, differentiate(m, singly, cotangents[i], s)...)
		}
		if d := apart(got, want); !(d < 1e-6) {
			t.Errorf("log-probabilities differ by %g", d)
		}
		if d := apart(flatten(m, together), flatten(m, singly)); !(d < 2e-5) {
			t.Errorf("gradients differ by %g", d)
		}
	})
}

func TestGradientsEqualFiniteDifferences(t *testing.T) {
	// The biases of o_proj and of the MLP are in none of the tiny models, so they are added here.
	m := load(t, golden.Model("qwen3"))
	c := m.config
	c.qkvBias, c.outBias, c.mlpBias = true, true, true
	weights := m.Weights
	m = newModel(m.device, c, Options{})
	m.Weights, m.tileSize = weights, 16
	for w := range c.eachWeight {
		if weights[w.name] == nil {
			weights[w.name] = device.Upload(m.device, slices.Repeat([]float32{0.1}, w.dims[0]), w.dims...)
		}
	}
	plain, boosted, knockedOut := sequence(5, count(10, 40)...), sequence(2, count(10, 30)...), sequence(4, count(10, 20)...)
	boosted.Bias = data.Bias{Spans: []data.Span{{Start: 12, End: 20}}, Value: 2}
	knockedOut.Bias = data.Bias{Spans: []data.Span{{Start: 0, End: 17}}, Value: knockOut} // two of these predict a target
	total := func() (sum float64) {
		for _, logProb := range score(m, plain, boosted, knockedOut) {
			sum += float64(logProb)
		}
		return sum
	}
	grads := golden.Must(m.Zeros())
	differentiate(m, grads, slices.Repeat([]float32{1}, 11), plain, boosted, knockedOut)

	for name, w := range m.Weights {
		// Along the gradient's own direction, the slope is its length.
		grad, values, length := device.Download[float32](m.device, grads[name]), device.Download[float32](m.device, w), 0.0
		for _, g := range grad {
			length = math.Hypot(length, float64(g))
		}
		at := func(step float64) float64 {
			moved := slices.Clone(values)
			for i := range moved {
				moved[i] += float32(step/length) * grad[i]
			}
			m.Weights[name] = device.Upload(m.device, moved, w.Shape().Dimensions...)
			return total()
		}
		golden.Near(t, name, (at(0.004)-at(-0.004))/0.008, length, 0.005*length+1e-3)
		m.Weights[name] = w
	}
}

func TestPackedSequencesDoNotSeeEachOther(t *testing.T) {
	m := load(t, golden.Model("llama"))
	b := sequence(3, count(200, 20)...)
	one, other := score(m, sequence(2, count(10, 21)...), b), score(m, sequence(2, count(50, 21)...), b)
	if !slices.Equal(one[2:], other[2:]) || slices.Equal(one[:2], other[:2]) {
		t.Errorf("changing the first sequence should change its scores and no others: %v, then %v", one, other)
	}
}

func TestRecomputedActivationsGiveTheSameBits(t *testing.T) {
	m := load(t, golden.Model("llama"))
	var results [][]float32
	for _, m.recompute = range []bool{false, true} {
		grads := golden.Must(m.Zeros())
		differentiate(m, grads, []float32{1, 2, 3}, sequence(3, count(10, 50)...))
		results = append(results, flatten(m, grads))
	}
	if !slices.Equal(results[0], results[1]) || slices.Max(results[0]) == 0 {
		t.Errorf("gradients differ by %g, or are all zero", apart(results[0], results[1]))
	}
}

func TestBF16StaysNearFloat32(t *testing.T) { onEitherDevice(t, "qwen3", testBF16) }

func testBF16(t *testing.T, m *Model) {
	var scores, gradients [][]float32
	for _, m.bf16 = range []bool{true, false} {
		grads := golden.Must(m.Zeros())
		scores = append(scores, differentiate(m, grads, []float32{1, 1, 1}, sequence(3, count(10, 50)...)))
		gradients = append(gradients, flatten(m, grads))
	}
	if d := apart(scores[0], scores[1]); !(1e-6 < d && d < 0.02) {
		t.Errorf("log-probabilities differ by %g", d)
	}
	if d := apart(gradients[0], gradients[1]); !(d < 0.08) {
		t.Errorf("gradients differ by %g", d)
	}
}

func TestNewLengthsCompileNothingAndLeaveNothingOnTheDevice(t *testing.T) {
	m := load(t, golden.Model("llama"))
	grads := golden.Must(m.Zeros())
	differentiate(m, grads, []float32{1}, sequence(1, 5, 6))
	compiled, alive := m.device.Compiled(), pjrt.BuffersAlive()
	for length := 3; length < 103; length++ {
		differentiate(m, grads, []float32{1}, sequence(1, count(10, length)...))
		score(m, sequence(1, count(10, length)...))
		if now := pjrt.BuffersAlive(); now > alive {
			t.Fatalf("at length %d, %d buffers are left over", length, now-alive)
		}
	}
	if now := m.device.Compiled(); now != compiled {
		t.Errorf("100 lengths compiled %d more kernels", now-compiled)
	}
}

func TestForwardRefuses(t *testing.T) {
	m := load(t, golden.Model("llama"))
	if _, err := m.Forward(t.Context(), data.Pack([]*data.Sequence{sequence(1, 5, 1e6)}), Want{}); err == nil {
		t.Error("a token outside the vocabulary was scored")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Forward(ctx, data.Pack([]*data.Sequence{sequence(1, 5, 6)}), Want{}); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancellation: %v", err)
	}
}
