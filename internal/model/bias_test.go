package model

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/testkit/golden"
)

var knockOut = float32(math.Inf(-1))

// drawBias gives n tokens a bias, or none. Spans may overlap, and often hold the first token.
func drawBias(t *rapid.T, n int) data.Bias {
	b := data.Bias{Value: rapid.SampledFrom([]float32{knockOut, 2, -1}).Draw(t, "value")}
	for _, start := range rapid.SliceOfN(rapid.IntRange(0, n-1), 0, 2).Draw(t, "starts") {
		b.Spans = append(b.Spans, data.Span{Start: start, End: rapid.IntRange(start+1, n).Draw(t, "end")})
	}
	return b
}

// maskedCase is what transformers gives under one attention mask; see dev/oracle/attention_golden.py.
type maskedCase struct {
	Tokens   []int
	Value    string
	Greedy   []int32
	LogProbs []float64 // of the prompt and Greedy, from the second token on
}

func (c maskedCase) bias() data.Bias {
	b := data.Bias{Value: float32(golden.Must(strconv.ParseFloat(c.Value, 32)))}
	for _, token := range c.Tokens {
		b.Spans = append(b.Spans, data.Span{Start: token, End: token + 1})
	}
	return b
}

func TestBiasEqualsMaskingInTransformers(t *testing.T) {
	var g struct {
		Models map[string]struct {
			Prompt []int32
			Cases  map[string]maskedCase
		}
	}
	if err := json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "bias.json"))), &g); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"llama", "llama3", "qwen2", "qwen3", "qwen3 on a GPU"} {
		t.Run(name, func(t *testing.T) {
			family, gpu := strings.CutSuffix(name, " on a GPU")
			m, prompt, cases := load(t, golden.Model(family)), g.Models[family].Prompt, g.Models[family].Cases
			if gpu {
				m.asOnGPU()
			}
			var sequences []*data.Sequence
			var want []float64
			cache := &Cache{} // one for all, so that what it holds is stale each time
			for _, name := range []string{"none", "knockout", "boost", "ends", "none"} {
				c := cases[name]
				s := sequence(len(c.LogProbs), slices.Concat(prompt, c.Greedy)...)
				s.Bias = c.bias()
				sequences, want = append(sequences, s), append(want, c.LogProbs...)

				request := Request{Cache: cache, Prompt: prompt, Bias: s.Bias}
				if got := golden.Must(m.Generate(t.Context(), []Request{request},
					Sampling{MaxTokens: len(c.Greedy)}))[0]; !slices.Equal(got, c.Greedy) {
					t.Errorf("%s: generated %v, want %v", name, got, c.Greedy)
				}
			}
			worst := 0.0
			for i, got := range score(m, sequences...) {
				golden.Near(t, fmt.Sprint("target ", i), float64(got), want[i], 2e-5)
				worst = max(worst, math.Abs(float64(got)-want[i]))
			}
			t.Logf("largest difference %.1e", worst)
		})
	}
}

func TestKnockedOutTokensReachNoOther(t *testing.T) {
	m := load(t, golden.Model("llama"))
	var scores, gradients [][]float32
	for _, hidden := range []int{200, 250} {
		// They fill the first tile and more, so these have nothing at all to attend to.
		s := sequence(3, slices.Concat(count(hidden, 20), count(10, 20))...)
		s.Bias = data.Bias{Spans: []data.Span{{Start: 0, End: 20}}, Value: knockOut}
		grads := golden.Must(m.Zeros())
		scores, gradients = append(scores, differentiate(m, grads, []float32{1, 2, 3}, s)), append(gradients, flatten(m, grads))
	}
	if !slices.Equal(scores[0], scores[1]) || !slices.Equal(gradients[0], gradients[1]) || slices.Max(gradients[0]) == 0 {
		t.Errorf("scores %v and %v; gradients differ by %g, or are all zero", scores[0], scores[1], apart(gradients[0], gradients[1]))
	}
}

func TestACacheIsKeptUpToTheFirstTokenWhoseBiasDiffers(t *testing.T) {
	m, prompt := load(t, golden.Model("qwen3")), count(10, 40)
	on := func(start, end int, value float32) data.Bias {
		return data.Bias{Spans: []data.Span{{Start: start, End: end}}, Value: value}
	}
	for _, c := range []struct {
		next data.Bias
		kept int
	}{
		{on(20, 30, knockOut), 40}, {on(20, 35, knockOut), 30}, {on(20, 30, 1), 20}, {on(5, 30, knockOut), 5}, {data.Bias{}, 20},
	} {
		cache := &Cache{}
		golden.Must(m.Generate(t.Context(), []Request{{Cache: cache, Prompt: prompt, Bias: on(20, 30, knockOut)}}, Sampling{MaxTokens: 1}))
		if kept := cache.keepShared(data.Pack([]*data.Sequence{continuation(prompt, []int32{0}, c.next)}), len(prompt)); kept != c.kept {
			t.Errorf("under %v, %d tokens are kept, want %d", c.next, kept, c.kept)
		}
	}
}

func TestABiasThatMeansNothingIsRefused(t *testing.T) {
	m, all := load(t, golden.Model("qwen3")), []data.Span{{Start: 0, End: 2}}
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	generate := func(b data.Bias) error {
		_, err := m.Generate(t.Context(), []Request{{Cache: &Cache{}, Prompt: []int32{5, 6}, Bias: b}}, Sampling{MaxTokens: 1})
		return err
	}
	for _, value := range []float32{-knockOut, float32(math.NaN())} {
		b := data.Bias{Spans: all, Value: value}
		_, err := m.Forward(t.Context(), data.Pack([]*data.Sequence{continuation([]int32{5, 6}, []int32{7}, b)}), Want{})
		refused(err, "must be finite")
		refused(generate(b), "must be finite")
	}
	refused(generate(data.Bias{Spans: []data.Span{{Start: 1, End: 3}}, Value: 1}), "outside its prompt")
}

func TestABoostedReplyIsDrawnAsItIsScored(t *testing.T) {
	onEitherDevice(t, "qwen3", func(t *testing.T, m *Model) {
		r := Request{Cache: &Cache{}, Prompt: count(10, 12), Bias: data.Bias{Task: []data.Span{{Start: 2, End: 5}}, Boost: 4},
			Rand: rand.New(rand.NewPCG(1, 2))}
		defer r.Cache.Free()
		drawn := golden.Must(m.Sample(t.Context(), []Request{r}, Sampling{Temperature: 1, MaxTokens: 2}))[0]
		if scored := score(m, continuation(r.Prompt, drawn.IDs, r.Bias)); apart(drawn.LogProbs, scored) > 1e-5 {
			t.Errorf("drawn at %v, and scored %v", drawn.LogProbs, scored)
		}
	})
}
