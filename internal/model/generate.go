package model

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// Request asks for one episode's next response.
type Request struct {
	Cache   *Cache
	Prompt  []int32
	Bias    data.Bias  // its spans index Prompt
	Choices [][]int32  // the responses allowed, none the beginning of another; nil allows any text
	Rand    *rand.Rand // the episode's own, so that batching doesn't change its draws; unused when greedy

	Guidance Guidance

	// These two save time in free text, and may be nil.
	Draft  []int32                // a guess at the response, which greedy decoding checks in one pass
	Enough func(ids []int32) bool // ends the response early, once the caller knows what it needs to
}

// continuation is the sequence that scores a response to the prompt.
func continuation(prompt, response []int32, bias data.Bias) *data.Sequence {
	ids := slices.Concat(prompt, response)
	return &data.Sequence{IDs: ids, Bias: bias, Steps: []data.Step{{Trained: data.Span{Start: len(prompt), End: len(ids)}}}}
}

func checkRequests(requests []Request, needChoices bool) error {
	for _, r := range requests {
		empty := slices.ContainsFunc(r.Choices, func(choice []int32) bool { return len(choice) == 0 })
		if r.Cache == nil || len(r.Prompt) == 0 || empty || len(r.Choices) == 0 && (needChoices || r.Choices != nil) {
			return errors.New("model: a request lacks its cache, its prompt or a choice")
		}
		if slices.ContainsFunc(r.Bias.Spans, func(s data.Span) bool { return s.Start < 0 || s.End > len(r.Prompt) }) {
			return errors.New("model: a request's bias lies outside its prompt")
		}
		if err := checkBias(r.Bias); err != nil {
			return err
		}
		if err := checkRequests(r.contrasts(), needChoices); err != nil {
			return err
		}
	}
	return nil
}

// Response is what [Model.Sample] wrote, with an entry in each list for each token.
type Response struct {
	IDs      []int32
	LogProbs []float32 // at the temperature, among the allowed tokens, and before top-k and top-p; with guidance, from its scores
	Allowed  [][]int32 // the tokens that the choices left open; nil in free text
	Entropy  float64   // of those distributions, summed
}

// reply is a response being written.
type reply struct {
	Request // whose Choices shrink to those that begin with IDs
	Response
	read []int32 // the prompt, and then IDs
	done bool

	followers []*reply // read the same response after each contrast
}

// readers lists the reply and its followers.
func (r *reply) readers() []*reply { return append([]*reply{r}, r.followers...) }

// Generate is [Model.Sample] for the tokens alone.
func (m *Model) Generate(ctx context.Context, requests []Request, s Sampling) ([][]int32, error) {
	responses, err := m.Sample(ctx, requests, s)
	ids := make([][]int32, len(responses))
	for i, r := range responses {
		ids[i] = r.IDs
	}
	return ids, err
}

// Sample writes a response to each request, a token at a time. A free one ends with a stop token,
// which is returned too, or at s.MaxTokens; one with choices is exactly one of them.
// Requests are computed once for as long as their text is the same.
func (m *Model) Sample(ctx context.Context, requests []Request, s Sampling) (_ []Response, err error) {
	defer device.Recover(&err)
	if err := checkRequests(requests, false); err != nil {
		return nil, err
	}
	replies := make([]*reply, len(requests))
	for i, r := range requests {
		replies[i] = &reply{Request: r, read: slices.Clip(r.Prompt)}
		for _, c := range r.contrasts() {
			replies[i].followers = append(replies[i].followers, &reply{Request: c, read: slices.Clip(c.Prompt)})
		}
		replies[i].advance(s)
	}
	if s.SharePrefixes {
		m.sharePrefixes(ctx, requests)
	}
	m.shareWithContrasts(ctx, requests)
	if err := m.followDrafts(ctx, replies, s); err != nil {
		return nil, err
	}
	for open := slices.Clone(replies); ; {
		if open = slices.DeleteFunc(open, func(r *reply) bool { return r.done }); len(open) == 0 {
			break
		}
		if err := m.writeNext(ctx, open, s); err != nil {
			return nil, err
		}
	}
	responses := make([]Response, len(replies))
	for i, r := range replies {
		responses[i] = r.Response
	}
	return responses, nil
}

// writeNext draws a token for each reply, in one pass.
func (m *Model) writeNext(ctx context.Context, replies []*reply, s Sampling) error {
	var readers []*reply
	for _, r := range replies {
		readers = append(readers, r.readers()...)
	}
	distinct, sameAs := merge(readers)
	ballots, rows := make([]*ballot, len(replies)), sameAs
	for i, r := range replies {
		n := 1 + len(r.followers)
		ballots[i], rows = newBallot(r, rows[:n]), rows[n:]
	}
	m.next(ctx, distinct, ballots, s)
	for i, r := range readers {
		if first := distinct[sameAs[i]]; first.Cache != r.Cache {
			r.Cache.copyFrom(first.Cache)
		}
	}
	for _, b := range ballots {
		if err := b.write(s); err != nil {
			return err
		}
	}
	return nil
}

// merge lists the replies that are the first with their text, and gives each reply's place in that list.
func merge(replies []*reply) (distinct []*reply, sameAs []int) {
	for _, r := range replies {
		i := slices.IndexFunc(distinct, func(other *reply) bool {
			// Texts mostly begin alike, so their ends are compared first.
			return len(r.Bias.Spans)+len(other.Bias.Spans) == 0 && r.read[len(r.read)-1] == other.read[len(other.read)-1] &&
				slices.Equal(r.read, other.read)
		})
		if i < 0 {
			i, distinct = len(distinct), append(distinct, r)
		}
		sameAs = append(sameAs, i)
	}
	return distinct, sameAs
}

// next fetches what the ballots for the token that follows need. Their rows index the replies.
func (m *Model) next(ctx context.Context, replies []*reply, ballots []*ballot, s Sampling) {
	// Packing each text anew for each token would be most of the host's work, so those without a bias share the longest one's lists.
	pack := func(r *reply) *data.Tree {
		return data.Pack([]*data.Sequence{continuation(r.read, []int32{0}, r.Bias)})
	}
	longest := slices.MaxFunc(replies, func(a, b *reply) int { return len(a.read) - len(b.read) })
	line := pack(&reply{read: longest.read})
	caches, trees, order := make([]*Cache, len(replies)), make([]*data.Tree, len(replies)), make([]int, len(replies))
	for i, r := range replies {
		caches[i], order[i] = r.Cache, i
		if n := len(r.read); r.Bias.Spans == nil && r.Bias.Boost == 0 {
			trees[i] = &data.Tree{Tokens: r.read, Positions: line.Positions[:n], End: line.End[:n], Bias: line.Bias[:n],
				Targets: []data.Target{{Node: int32(n - 1)}}}
		} else {
			trees[i] = pack(r)
		}
	}
	p, x := m.extend(ctx, caches, trees)
	defer p.Close()
	defer device.Free(x...)
	p.fetch(x, order, ballots, s)
}

// allowed lists the tokens with which some choice goes on.
func (r *reply) allowed() (tokens []int32) {
	for _, choice := range r.Choices {
		tokens = append(tokens, choice[len(r.IDs)])
	}
	slices.Sort(tokens)
	return slices.Compact(tokens)
}

// write adds a token to the reply.
func (b *ballot) write(s Sampling) error {
	r, d := b.reply, b.drawn
	var among candidates
	if d == nil {
		among = r.guide(b.sets)
		d = new(s.draw(among.logits, r.Rand))
	}
	if err := d.check(); err != nil {
		return err
	}
	token := int32(d.index)
	if among.tokens != nil {
		token = among.tokens[d.index]
	}
	var allowed []int32
	if r.Choices != nil {
		allowed = among.tokens
		r.Choices = slices.DeleteFunc(slices.Clone(r.Choices), func(choice []int32) bool { return choice[len(r.IDs)] != token })
	}
	r.add(token, float32(d.logProb), allowed)
	r.Entropy += d.entropy
	r.advance(s)
	return nil
}

func (r *reply) add(token int32, logProb float32, allowed []int32) {
	r.IDs, r.read = append(r.IDs, token), append(r.read, token)
	r.LogProbs, r.Allowed = append(r.LogProbs, logProb), append(r.Allowed, allowed)
	for _, f := range r.followers {
		f.read = append(f.read, token)
	}
}

// advance writes the tokens that the choices leave no say in, which needs no model, and notes whether the reply is done.
func (r *reply) advance(s Sampling) {
	if r.Choices == nil {
		r.done = len(r.IDs) >= s.MaxTokens || len(r.IDs) > 0 && slices.Contains(s.Stop, r.IDs[len(r.IDs)-1]) ||
			len(r.IDs) > 0 && r.Enough != nil && r.Enough(r.IDs)
		return
	}
	for {
		if r.done = slices.ContainsFunc(r.Choices, func(choice []int32) bool { return len(choice) == len(r.IDs) }); r.done {
			return
		}
		allowed := r.allowed()
		if len(allowed) > 1 {
			return
		}
		r.add(allowed[0], 0, allowed)
	}
}
