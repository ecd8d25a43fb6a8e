package model

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestTokensAreScoredUnderTheDistributionThatTheyWereDrawnFrom(t *testing.T) {
	const temperature = 0.7
	m, prompt, allowed := load(t, golden.Model("qwen3")), count(10, 20), []int32{5, 40, 383}
	var sum float64
	for _, token := range allowed {
		sum += math.Exp(float64(score(m, continuation(prompt, []int32{token}, data.Bias{}))[0]) / temperature)
	}
	s := continuation(prompt, []int32{40, 7, 9}, data.Bias{})
	tree, want := data.Pack([]*data.Sequence{s}), Want{Temperature: temperature, Allowed: [][]int32{allowed, {7}, nil}}
	logProbs := golden.Must(m.Forward(t.Context(), tree, want)).LogProbs
	golden.Near(t, "one of three", float64(logProbs[0]), float64(score(m, s)[0])/temperature-math.Log(sum), 1e-5)
	golden.Near(t, "a forced token", float64(logProbs[1]), 0, 0)
	golden.Near(t, "a free token", float64(logProbs[2]),
		float64(golden.Must(m.Forward(t.Context(), tree, Want{Temperature: temperature})).LogProbs[2]), 1e-6)

	grads, training := golden.Must(m.Zeros()), want
	training.Backward = true
	if err := golden.Must(m.Forward(t.Context(), tree, training)).Backward([]float32{1, 1, 0}, grads); err != nil {
		t.Fatal(err)
	}
	const name, step = "model.norm.weight", 0.01
	values := device.Download[float32](m.device, m.Weights[name])
	at := func(move float32) float64 {
		moved := slices.Clone(values)
		moved[3] += move
		m.Weights[name] = device.Upload(m.device, moved, len(moved))
		return float64(golden.Must(m.Forward(t.Context(), tree, want)).LogProbs[0])
	}
	slope := (at(step) - at(-step)) / (2 * step)
	golden.Near(t, "the gradient", float64(device.Download[float32](m.device, grads[name])[3]), slope, 0.01*math.Abs(slope))

	want.Allowed[1] = []int32{8}
	if _, err := m.Forward(t.Context(), tree, want); err == nil {
		t.Error("a target outside its allowed tokens was scored")
	}
}

func TestRequestsWithOnePromptShareItsCacheAndDrawAsTheyWouldAlone(t *testing.T) {
	onEitherDevice(t, "qwen3", testSharedPrompts)
}

func testSharedPrompts(t *testing.T, m *Model) {
	s := Sampling{Temperature: 0.3, MaxTokens: 5}
	newRequest := func(i int) Request {
		return Request{Cache: &Cache{}, Prompt: count(10, 60), Rand: rand.New(rand.NewPCG(uint64(i%3), 0))}
	}
	alive, group := pjrt.BuffersAlive(), []Request{newRequest(0), newRequest(1), newRequest(2), newRequest(3)}
	responses := golden.Must(m.Sample(t.Context(), group, s))
	if m.gpu && !slices.Equal(group[0].Cache.lease.slots[:60], group[1].Cache.lease.slots[:60]) ||
		slices.Equal(responses[0].IDs, responses[1].IDs) {
		t.Error("want two different responses that hold one copy of their prompt")
	}
	for i, r := range responses {
		group[i].Cache.Free()
		alone := newRequest(i)
		if want := golden.Must(m.Generate(t.Context(), []Request{alone}, s))[0]; !slices.Equal(r.IDs, want) {
			t.Errorf("request %d wrote %v in a group, and %v alone", i, r.IDs, want)
		}
		alone.Cache.Free()
		tree := data.Pack([]*data.Sequence{continuation(alone.Prompt, r.IDs, data.Bias{})})
		for j, want := range golden.Must(m.Forward(t.Context(), tree, Want{Temperature: s.Temperature})).LogProbs {
			golden.Near(t, "a drawn token's log-probability", float64(r.LogProbs[j]), float64(want), 1e-4)
		}
	}
	if left := pjrt.BuffersAlive() - alive; left > 0 {
		t.Errorf("%d buffers are left", left)
	}
}

func TestEntropyIsThatOfTheTemperedDistribution(t *testing.T) {
	d := Sampling{Temperature: 2, TopK: 1}.draw([]float32{0, float32(2 * math.Log(3))}, rand.New(rand.NewPCG(1, 2)))
	golden.Near(t, "the log-probability", d.logProb, math.Log(0.75), 1e-7)
	golden.Near(t, "the entropy", d.entropy, -0.75*math.Log(0.75)-0.25*math.Log(0.25), 1e-7)
}

// normalLogits are rounded to a grid, so that many are equal.
func normalLogits(n int, deviation float64) []float32 {
	random, logits := rand.New(rand.NewPCG(3, 4)), make([]float32, n)
	for i := range logits {
		logits[i] = float32(math.Round(32*deviation*random.NormFloat64()) / 32)
	}
	return logits
}

func TestTopKAndTopPDrawWhatASortOfTheWholeVocabularyWould(t *testing.T) {
	for _, deviation := range []float64{0, 3, 100} {
		logits, order := normalLogits(500, deviation), make([]int, 500)
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
		for _, s := range []Sampling{{Temperature: 1, TopK: 20}, {Temperature: 50, TopK: 900}, {Temperature: 0.7, TopP: 0.9},
			{Temperature: 30, TopP: 0.999}, {Temperature: 2, TopK: 50, TopP: 0.5}} {
			var weights []float64
			for _, i := range order[:min(cmp.Or(s.TopK, 500), 500)] {
				weights = append(weights, math.Exp(float64(logits[i]-logits[order[0]])/s.Temperature))
			}
			if s.TopP > 0 {
				weights = weights[:reaching(weights, s.TopP*total(weights))+1]
			}
			one, other := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(1, 2))
			for range 100 {
				if got, want := s.draw(logits, one).index, order[reaching(weights, other.Float64()*total(weights))]; got != want {
					t.Fatalf("%+v, deviation %g: drew %d, want %d", s, deviation, got, want)
				}
			}
		}
	}
}

// The vocabulary is Qwen's.
func BenchmarkADrawOnACPU(b *testing.B) {
	logits, random := normalLogits(151936, 3), rand.New(rand.NewPCG(1, 2))
	for name, s := range map[string]Sampling{
		"plain": {Temperature: 1}, "top_k": {Temperature: 1, TopK: 50}, "top_p": {Temperature: 0.7, TopP: 0.9},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.draw(logits, random)
			}
		})
	}
}
