package model

import (
	"context"
	"math"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// This file has two shortcuts for decoding, which save time and change no token.

// followDrafts writes each greedy reply as far as it agrees with its draft, and the token with which it departs from it.
// That takes one pass, where writing the same tokens would take a pass for each.
func (m *Model) followDrafts(ctx context.Context, replies []*reply, s Sampling) error {
	var plain, guided []*reply
	for _, r := range replies {
		switch {
		case s.Temperature > 0 || r.done || len(r.Draft) == 0 || r.Choices != nil:
		case r.followers == nil:
			plain = append(plain, r)
		default:
			guided = append(guided, r)
		}
	}
	if plain != nil {
		m.followPlainDrafts(ctx, plain, s)
	}
	if guided != nil {
		return m.followGuidedDrafts(ctx, guided, s)
	}
	return nil
}

func (m *Model) followPlainDrafts(ctx context.Context, drafted []*reply, s Sampling) {
	caches, trees := make([]*Cache, len(drafted)), make([]*data.Tree, len(drafted))
	for i, r := range drafted {
		caches[i], trees[i] = r.Cache, data.Pack([]*data.Sequence{continuation(r.Prompt, r.Draft, r.Bias)})
	}
	p, x := m.extend(ctx, caches, trees)
	defer p.Close()
	defer device.Free(x...)
	p.headForward(x, Want{})

	at := 0
	for _, r := range drafted {
		for i, expected := range r.Draft {
			if math.IsNaN(float64(p.LogProbs[at+i])) { // the next draw reports that
				break
			}
			r.add(p.Likeliest[at+i], 0, nil)
			if r.advance(s); r.done || p.Likeliest[at+i] != expected {
				break
			}
		}
		at += len(r.Draft)
	}
}

// worthSharing is the fewest tokens for which a common prefix gets a pass of its own.
const worthSharing = 16

// sharePrefixes reads once each prefix that several prompts have in common, such as a system prompt and its tools,
// and gives it to all their caches. Each turn of the loop goes one fork deeper into the prompts' prefix tree.
func (m *Model) sharePrefixes(ctx context.Context, requests []Request) {
	requests = slices.SortedStableFunc(slices.Values(requests), func(a, b Request) int { return slices.Compare(a.Prompt, b.Prompt) })
	prefix := func(r Request, n int) *data.Sequence { return continuation(r.Prompt[:n], []int32{0}, r.Bias) }
	prompts := make([]*data.Sequence, len(requests))
	for i, r := range requests {
		prompts[i] = prefix(r, len(r.Prompt))
		r.Cache.keepShared(data.Pack(prompts[i:i+1]), len(r.Prompt))
	}
	paths, common := data.Pack(prompts).Paths, make([]int, len(requests)) // with the request before
	for i := 1; i < len(paths); i++ {
		for common[i] < min(len(paths[i-1]), len(paths[i])) && paths[i-1][common[i]] == paths[i][common[i]] {
			common[i]++
		}
	}
	held := func(i int) int { return len(requests[i].Cache.ids) }
	joins := func(i int) bool { return i < len(requests) && common[i] >= max(held(i-1), held(i))+worthSharing }
	for {
		var caches []*Cache
		var trees []*data.Tree
		var groups [][]Request
		for start, end := 0, 1; start < len(requests); start, end = end, end+1 {
			for joins(end) {
				end++
			}
			if end-start > 1 {
				reader := start + 1 + slices.Index(common[start+1:end], slices.Min(common[start+1:end]))
				caches, groups = append(caches, requests[reader].Cache), append(groups, requests[start:end])
				trees = append(trees, data.Pack([]*data.Sequence{prefix(requests[reader], common[reader])}))
			}
		}
		if groups == nil {
			return
		}
		p, x := m.extend(ctx, caches, trees)
		device.Free(x...)
		p.Close()
		for i, group := range groups {
			for _, r := range group {
				if len(r.Cache.ids) < len(caches[i].ids) {
					r.Cache.copyFrom(caches[i])
				}
			}
		}
	}
}
