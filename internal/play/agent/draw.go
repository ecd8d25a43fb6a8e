package agent

import (
	"cmp"
	"context"
	"slices"

	"github.com/heed/heed/internal/model"
)

// Greedy returns an agent like this one, but at temperature 0.
func (a *Agent) Greedy() *Agent {
	greedy := a.With(a.model)
	greedy.options.Sampling.Temperature = 0
	return greedy
}

// draw writes n responses to each request at temperature 1 and with no guidance, and puts the likeliest first.
// Each draw holds a page of its own, so about a batch of them are made at a time.
func (a *Agent) draw(ctx context.Context, requests []model.Request, n int) (drawn [][]model.Response, _ error) {
	if n == 0 {
		return make([][]model.Response, len(requests)), nil
	}
	for some := range slices.Chunk(requests, max(a.options.Batch/n, 1)) {
		responses, err := a.sample(ctx, some, n)
		if err != nil {
			return nil, err
		}
		for own := range slices.Chunk(responses, n) {
			slices.SortStableFunc(own, func(a, b model.Response) int { return cmp.Compare(logProb(b), logProb(a)) })
			drawn = append(drawn, own)
		}
	}
	return drawn, nil
}

func (a *Agent) sample(ctx context.Context, requests []model.Request, n int) ([]model.Response, error) {
	// A request's first draw has its cache, and the others borrow the prompt's pages from that.
	caches := make([]model.Cache, n*len(requests))
	defer func() {
		for i := range caches {
			caches[i].Free()
		}
	}()
	var copies []model.Request
	for _, r := range requests {
		r.Guidance = model.Guidance{}
		copies = append(copies, r)
		for range n - 1 {
			r.Cache = &caches[len(copies)]
			copies = append(copies, r)
		}
	}
	own := a.options.Sampling
	return a.model.Sample(ctx, copies, model.Sampling{Temperature: 1, MaxTokens: own.MaxTokens, Stop: own.Stop})
}

func logProb(r model.Response) (sum float32) {
	for _, x := range r.LogProbs {
		sum += x
	}
	return sum
}
