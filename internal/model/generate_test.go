package model

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"
	"pgregory.net/rapid"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestCachedDecodingEqualsScoringFromScratch(t *testing.T) {
	onEitherDevice(t, "gemma3", testCachedDecoding)
}

func testCachedDecoding(t *testing.T, m *Model) {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.checks", "15")
	ctx := t.Context()
	tokens := func(least, most int) *rapid.Generator[[]int32] {
		return rapid.SliceOfN(rapid.Int32Range(3, 6), least, most)
	}
	rapid.Check(t, func(t *rapid.T) {
		alive := pjrt.BuffersAlive()
		requests := make([]Request, rapid.IntRange(1, 4).Draw(t, "episodes"))
		for i := range requests {
			requests[i].Cache = &Cache{}
		}
		for range 4 {
			// Each turn keeps some or all of the past, and adds to it.
			for i := range requests {
				r := &requests[i]
				kept := len(r.Prompt) - rapid.IntRange(0, len(r.Prompt)).Draw(t, "dropped")
				r.Prompt, r.Choices = slices.Concat(r.Prompt[:kept], tokens(max(0, 1-kept), 50).Draw(t, "more")), nil
				outside := slices.ContainsFunc(r.Bias.Spans, func(s data.Span) bool { return s.End > len(r.Prompt) })
				if outside || rapid.Bool().Draw(t, "another bias") {
					r.Bias = drawBias(t, len(r.Prompt))
				}
			}
			for i, ids := range golden.Must(m.Generate(ctx, requests, Sampling{MaxTokens: 3})) {
				pass := golden.Must(m.Forward(ctx, data.Pack([]*data.Sequence{continuation(requests[i].Prompt, ids, requests[i].Bias)}),
					Want{}))
				if len(ids) != 3 || !slices.Equal(ids, pass.Likeliest) {
					t.Fatalf("generated %v, where the likeliest tokens are %v", ids, pass.Likeliest)
				}
			}

			for i := range requests {
				for _, choice := range rapid.SliceOfN(tokens(1, 4), 1, 12).Draw(t, "choices") {
					requests[i].Choices = append(requests[i].Choices, append(choice, 7))
				}
			}
			ranked, constrained := golden.Must(m.Rank(ctx, requests, Sampling{})), golden.Must(m.Generate(ctx, requests, Sampling{}))
			for i, r := range requests {
				total := func(ids []int32) (sum float32) {
					for _, logProb := range score(m, continuation(r.Prompt, ids, r.Bias)) {
						sum += logProb
					}
					return sum
				}
				for _, choice := range r.Choices {
					if total(choice) > total(ranked[i])+1e-4 {
						t.Fatalf("ranking picked %v, but %v is likelier", ranked[i], choice)
					}
					shared := 0
					for shared < len(choice) && choice[shared] == constrained[i][shared] {
						shared++
					}
					if shared < len(choice) && total(choice[:shared+1]) > total(constrained[i][:shared+1])+1e-4 {
						t.Fatalf("constrained decoding gave %v, but where they part, %v is likelier", constrained[i], choice)
					}
				}
				if !slices.ContainsFunc(r.Choices, func(choice []int32) bool { return slices.Equal(choice, constrained[i]) }) {
					t.Fatalf("%v is not one of %v", constrained[i], r.Choices)
				}
				requests[i].Prompt = slices.Concat(r.Prompt, ranked[i])
			}
		}
		for _, r := range requests {
			r.Cache.Free()
		}
		if left := pjrt.BuffersAlive() - alive; left > 0 {
			t.Errorf("%d buffers are left", left)
		}
	})
}

func TestFreeTextEndsAtAStopToken(t *testing.T) {
	m, request := load(t, golden.Model("qwen3")), []Request{{Cache: &Cache{}, Prompt: count(10, 20)}}
	long := golden.Must(m.Generate(t.Context(), request, Sampling{MaxTokens: 6}))[0]
	got := golden.Must(m.Generate(t.Context(), request, Sampling{MaxTokens: 6, Stop: long[2:3]}))[0]
	if want := long[:slices.Index(long, long[2])+1]; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDrawsFollowTheirDistribution(t *testing.T) {
	var logits []float32
	for _, p := range []float64{0.1, 0.4, 0.2, 0.3} {
		logits = append(logits, float32(math.Log(p)+5))
	}
	for _, c := range []struct {
		Sampling
		want [4]float64
	}{
		{Sampling{}, [4]float64{0, 1, 0, 0}},
		{Sampling{Temperature: 1}, [4]float64{0.1, 0.4, 0.2, 0.3}},
		{Sampling{Temperature: 0.5}, [4]float64{1. / 30, 16. / 30, 4. / 30, 9. / 30}},
		{Sampling{Temperature: 1, TopK: 2}, [4]float64{0, 4. / 7, 0, 3. / 7}},
		{Sampling{Temperature: 1, TopP: 0.75}, [4]float64{0, 4. / 9, 2. / 9, 3. / 9}},
		{Sampling{Temperature: 1, TopK: 3, TopP: 0.75}, [4]float64{0, 4. / 7, 0, 3. / 7}},
	} {
		const draws = 20000
		var got [4]float64
		random := rand.New(rand.NewPCG(1, 2))
		for range draws {
			got[c.draw(logits, random).index] += 1.0 / draws
		}
		for i := range got {
			golden.Near(t, fmt.Sprintf("%+v, token %d", c.Sampling, i), got[i], c.want[i], min(0.01, c.want[i]))
		}
	}
	if (Sampling{}).draw([]float32{0, float32(math.NaN())}, nil).check() == nil {
		t.Error("a token was drawn from NaN logits")
	}
}
