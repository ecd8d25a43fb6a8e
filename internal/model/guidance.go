package model

import (
	"context"
	"math"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// Guidance favours what a request's prompt makes likelier than its contrasts do. A token, or a ranked choice, scores
//
//	log p(prompt) + Strength * (log p(prompt) - max over contrasts of log p(contrast))
//
// where the difference in brackets is first brought Margin nearer to 0. Any rewording moves log-probabilities a little, and without
// a margin a strength that lifts the action for a new task also lets that noise overrule the model.
//
// The contrasts are read in the same passes as the prompt, and the request's cache holds them too. With none there is no guidance.
type Guidance struct {
	Strength  float64
	Margin    float64
	Contrasts []Contrast
	Among     *Names // nil guides every token
}

// A Contrast is a request's prompt under another task.
type Contrast struct {
	Prompt []int32
	Bias   data.Bias // its spans index Prompt
}

// Token by token, guidance considers only the tokens that are at least this share as likely as the likeliest, as contrastive
// decoding does. Otherwise a token that is absurd under the task would win for being more absurd under the contrasts.
// Among choices every token is well formed, so the floor can be lower, and with a margin there is none.
const (
	freeFloor   = 1e-2
	choiceFloor = 1e-4
)

// score combines a log-probability under the prompt with the highest under a contrast.
func (g Guidance) score(own, contrast float32) float32 {
	gain, margin := own-contrast, float32(g.Margin)
	return own + float32(g.Strength)*(gain-min(max(gain, -margin), margin))
}

// floor is the least share of the likeliest token's probability at which guidance considers a token.
func (r Request) floor() float64 {
	switch {
	case r.Choices == nil:
		return freeFloor
	case r.Guidance.Margin == 0:
		return choiceFloor
	}
	return 0
}

// contrasts gives an unguided request for each contrast.
func (r Request) contrasts() []Request {
	for len(r.Cache.contrasts) < len(r.Guidance.Contrasts) {
		r.Cache.contrasts = append(r.Cache.contrasts, &Cache{})
	}
	requests := make([]Request, len(r.Guidance.Contrasts))
	for i, c := range r.Guidance.Contrasts {
		requests[i] = Request{Cache: r.Cache.contrasts[i], Prompt: c.Prompt, Bias: c.Bias, Choices: r.Choices}
	}
	return requests
}

// shareWithContrasts reads once what a prompt has in common with its contrasts, which is all that comes before the task.
func (m *Model) shareWithContrasts(ctx context.Context, requests []Request) {
	var caches []*Cache
	var trees []*data.Tree
	lenders := map[*Cache]*Cache{} // by borrower
	for _, r := range requests {
		lent := 0
		for _, c := range r.contrasts() {
			if n := commonPrefix(r.Prompt, c.Prompt); n >= commonPrefix(c.Cache.ids, c.Prompt)+worthSharing {
				lenders[c.Cache], lent = r.Cache, max(lent, n)
			}
		}
		if commonPrefix(r.Cache.ids, r.Prompt[:lent]) < lent {
			caches, trees = append(caches, r.Cache), append(trees,
				data.Pack([]*data.Sequence{continuation(r.Prompt[:lent], []int32{0}, r.Bias)}))
		}
	}
	if caches != nil {
		p, x := m.extend(ctx, caches, trees)
		device.Free(x...)
		p.Close()
	}
	for borrower, lender := range lenders {
		borrower.copyFrom(lender)
	}
}

func commonPrefix(a, b []int32) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// guide narrows a reply's candidates to the plausible ones, and puts their scores in place of their logits.
// The sets hold the logits of the same tokens under the prompt, and then under each contrast.
func (r *reply) guide(sets []candidates) candidates {
	own := sets[0]
	if len(sets) == 1 {
		return own
	}
	token := func(i int) int32 {
		if own.tokens != nil {
			return own.tokens[i]
		}
		return int32(i)
	}
	likeliest := slices.Index(own.logits, slices.Max(own.logits))
	if likeliest < 0 { // a NaN is left for the draw to refuse
		return own
	}
	open := func(int) bool { return true }
	if names := r.Guidance.Among; names != nil {
		tokens := names.open(r.read, token(likeliest))
		open = func(i int) bool { return slices.Contains(tokens, token(i)) }
	}
	top := float32(math.Inf(-1))
	for i, logit := range own.logits {
		if open(i) {
			top = max(top, logit)
		}
	}
	least := top + float32(math.Log(r.floor()))
	var plausible []int
	var guided candidates
	for i, logit := range own.logits {
		if logit >= least && open(i) {
			plausible, guided.tokens, guided.logits = append(plausible, i), append(guided.tokens, token(i)), append(guided.logits, logit)
		}
	}
	if plausible == nil {
		return own
	} else if len(plausible) == 1 {
		return guided
	}
	totals := make([]float32, len(sets))
	for k, set := range sets {
		totals[k] = logSumExp(set.logits)
	}
	for j, i := range plausible {
		contrast := float32(math.Inf(-1))
		for k := 1; k < len(sets); k++ {
			contrast = max(contrast, sets[k].logits[i]-totals[k])
		}
		guided.logits[j] = r.Guidance.score(own.logits[i]-totals[0], contrast)
	}
	return guided
}

func logSumExp(logits []float32) float32 {
	top, sum := slices.Max(logits), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit - top))
	}
	return top + float32(math.Log(sum))
}

// followGuidedDrafts is [Model.followDrafts] for replies that have contrasts. Those need whole rows of logits,
// which are fetched a few places at a time, and no further than a reply keeps to its draft.
func (m *Model) followGuidedDrafts(ctx context.Context, replies []*reply, s Sampling) error {
	var caches []*Cache
	var trees []*data.Tree
	for _, r := range replies {
		for _, reader := range r.readers() {
			caches, trees = append(caches, reader.Cache), append(trees,
				data.Pack([]*data.Sequence{continuation(reader.Prompt, r.Draft, reader.Bias)}))
		}
	}
	p, x := m.extend(ctx, caches, trees)
	defer p.Close()
	defer device.Free(x...)

	first := 0 // of the reply's targets, which lie reader by reader
	for _, r := range replies {
		width, length := len(r.readers()), len(r.Draft)
		var ballots []*ballot // place by place
		for at := 0; at < length && !r.done && (at == 0 || r.IDs[at-1] == r.Draft[at-1]); at, ballots = at+1, ballots[1:] {
			if len(ballots) == 0 {
				var targets []int
				for place := at; place < min(at+max(p.model.headRows()/width, 1), length); place++ {
					var rows []int
					for k := range width {
						rows, targets = append(rows, len(targets)), append(targets, first+k*length+place)
					}
					ballots = append(ballots, newBallot(r, rows))
				}
				p.fetch(x, targets, ballots, s)
			}
			if err := ballots[0].write(s); err != nil {
				return err
			}
		}
		first += width * length
	}
	return nil
}
