package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// A Decoder is whatever answers a conversation: a [model.Model], or a [Remote].
type Decoder interface {
	Sample(context.Context, []model.Request, model.Sampling) ([]model.Response, error)
	Rank(context.Context, []model.Request, model.Sampling) ([][]int32, error)
}

// A Remote is a model behind an API. It keeps no caches, and each request may be paid for.
// Where it won't answer a prompt, as when that is too long for it, the response has no tokens.
type Remote interface {
	Decoder
	// Expect counts requests that are yet to come. It uses up their random numbers.
	Expect([]model.Request, model.Sampling) error
	// SampleAll is Sample for many requests. It first says how many it will send, with those that it expects.
	SampleAll(ctx context.Context, requests []model.Request, s model.Sampling, progress func(done, total int)) ([]model.Response, error)
}

// ErrUnanswered is the error of a measurement to which a [Remote] gave nothing.
var ErrUnanswered = errors.New("none of the prompts got an answer")

// decode is the one place where a model is asked for its action, at play and over recorded prompts alike.
func decode(ctx context.Context, m Decoder, requests []model.Request, decoding string, s model.Sampling) ([]model.Response, error) {
	if decoding != "rank" {
		return m.Sample(ctx, requests, s)
	}
	picked, err := m.Rank(ctx, requests, s)
	responses := make([]model.Response, len(picked))
	for i, ids := range picked {
		responses[i].IDs = ids
	}
	return responses, err
}

// AskOptions says how [Ask] puts prompts to a model.
type AskOptions struct {
	Decoding string // "rank" scores each request's choices; otherwise the model writes, within the choices if there are any
	Sampling model.Sampling
	Batch    int                   // prompts in hand at once
	Ranks    *ranks.Group          // that share the work; each gets all the responses
	Progress func(done, total int) // of this rank's prompts; may be nil
}

// Ask gives the model's response to each request of each thread, for prompts that are known beforehand.
// It brings the caches, so the requests need none.
//
// The requests of a thread are answered in turn with one cache, so it is quickest if each prompt continues the last,
// as an episode's do. What the prompts of different threads begin with is read once too.
func Ask(ctx context.Context, m Decoder, threads [][]model.Request, o AskOptions) ([][][]int32, error) {
	all, err := answerAll(ctx, m, threads, o)
	if err != nil {
		return nil, err
	}
	responses := make([][][]int32, len(threads))
	for i, thread := range threads {
		responses[i], all = all[:len(thread)], all[len(thread):]
	}
	return responses, nil
}

// answerAll gives the responses of one thread after another.
func answerAll(ctx context.Context, m Decoder, threads [][]model.Request, o AskOptions) (all [][]int32, _ error) {
	if remote, ok := m.(Remote); ok {
		responses, err := remote.SampleAll(ctx, slices.Concat(threads...), o.Sampling, o.Progress)
		for _, r := range responses {
			all = append(all, r.IDs)
		}
		return all, err
	}
	o.Sampling.SharePrefixes = true
	own, err := answer(ctx, m, ranks.Block(o.Ranks, queue(threads, o.Batch)), o)
	if err != nil {
		return nil, err
	}
	return ranks.Concat(o.Ranks, own)
}

// queue joins neighbouring threads into at most n queues of about equal length.
func queue(threads [][]model.Request, n int) (queues [][]model.Request) {
	total := 0
	for _, thread := range threads {
		total += len(thread)
	}
	queued, last := 0, -1
	for _, thread := range threads {
		if len(thread) == 0 {
			continue
		}
		if share := queued * n / total; share > last {
			queues, last = append(queues, nil), share
		}
		queues[len(queues)-1], queued = append(queues[len(queues)-1], thread...), queued+len(thread)
	}
	return queues
}

// answer takes one request of each queue at a time, and returns the responses in the order of the queues.
func answer(ctx context.Context, m Decoder, queues [][]model.Request, o AskOptions) ([][]int32, error) {
	caches, answered, total := make([]model.Cache, len(queues)), make([][][]int32, len(queues)), 0
	for i, queue := range queues {
		defer caches[i].Free()
		total += len(queue)
	}
	for round, done := 0, 0; done < total; round++ {
		var asked []int
		var requests []model.Request
		for i, queue := range queues {
			if round >= len(queue) {
				caches[i].Free()
				continue
			}
			r := queue[round]
			r.Cache = &caches[i]
			asked, requests = append(asked, i), append(requests, r)
		}
		if o.Progress != nil {
			o.Progress(done, total)
		}
		responses, err := decode(ctx, m, requests, o.Decoding, o.Sampling)
		if err != nil {
			return nil, err
		}
		for k, i := range asked {
			answered[i] = append(answered[i], responses[k].IDs)
		}
		done += len(asked)
	}
	return slices.Concat(answered...), nil
}
