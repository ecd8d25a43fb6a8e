package model

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestDraftsAndSharedPrefixesChangeNoToken(t *testing.T) {
	onEitherDevice(t, "qwen3", func(t *testing.T, m *Model) {
		random := rand.New(rand.NewPCG(1, 2))
		tokens := func(n int) (ids []int32) {
			for range n {
				ids = append(ids, 3+random.Int32N(50))
			}
			return ids
		}
		system, tools := tokens(20), tokens(30)
		requests := []Request{
			{Prompt: slices.Concat(system, tools, tokens(5))},
			{Prompt: slices.Concat(system, tokens(9))},
			{Prompt: slices.Concat(system, tools, tokens(2))},
			{Prompt: slices.Concat(system, tools), Bias: data.Bias{Spans: []data.Span{{Start: 25, End: 28}}, Value: 3}},
			{Prompt: tokens(4)},
		}
		fresh := func() []Request {
			for i := range requests {
				requests[i].Cache = &Cache{}
				t.Cleanup(requests[i].Cache.Free)
			}
			return requests
		}
		want := golden.Must(m.Generate(t.Context(), fresh(), Sampling{MaxTokens: 4}))

		m.sharePrefixes(t.Context(), fresh())
		for i, n := range []int{50, 20, 50, 20, 0} {
			if held := len(requests[i].Cache.ids); held != n {
				t.Errorf("cache %d holds %d tokens, want %d", i, held, n)
			}
		}

		drafts := [][]int32{want[0], want[1][:2], {want[2][0], want[2][1] ^ 1, want[2][2]}, slices.Concat(want[3], tokens(3)), nil}
		for i := range requests {
			requests[i].Draft = drafts[i]
		}
		requests[0].Enough, want[0] = func(ids []int32) bool { return len(ids) == 3 }, want[0][:3]
		got := golden.Must(m.Generate(t.Context(), fresh(), Sampling{MaxTokens: 4, SharePrefixes: true}))
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
