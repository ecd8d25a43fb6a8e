package agent

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// echo answers each prompt with itself, and notes the cache that came with it.
type echo struct {
	Decoder
	caches map[int32]*model.Cache
	most   int
}

func (e *echo) Sample(_ context.Context, requests []model.Request, _ model.Sampling) (responses []model.Response, _ error) {
	e.most = max(e.most, len(requests))
	for _, r := range requests {
		e.caches[r.Prompt[0]], responses = r.Cache, append(responses, model.Response{IDs: r.Prompt})
	}
	return responses, nil
}

func TestAskKeepsTheOrderTheBatchAndEachThreadsCache(t *testing.T) {
	want := [][][]int32{{{1}, {2}, {3}}, {}, {{4}}, {{5}, {6}}, {{7}}}
	threads := make([][]model.Request, len(want))
	for i, prompts := range want {
		for _, prompt := range prompts {
			threads[i] = append(threads[i], model.Request{Prompt: prompt})
		}
	}
	m := &echo{caches: map[int32]*model.Cache{}}
	got, err := Ask(t.Context(), m, threads, AskOptions{Batch: 2, Ranks: ranks.Alone()})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if m.most != 2 || m.caches[1] != m.caches[3] || m.caches[5] != m.caches[6] || m.caches[1] == m.caches[5] {
		t.Errorf("%d prompts at once, with the caches %v", m.most, m.caches)
	}
}
