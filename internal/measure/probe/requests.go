package probe

import (
	"context"
	"slices"

	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/endpoint"
)

// Expect tells an endpoint all that [Measure] will ask of it.
func Expect(remote agent.Remote, set *Set, o Asking) error {
	a := newAsker(remote, set, o)
	for _, t := range set.Trials {
		_, threads, err := a.unasked(t)
		if err == nil {
			err = remote.Expect(slices.Concat(threads...), a.sampling(t))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ExpectReaders tells the judge and the embedder the most that measuring so many models can ask of them, with [Asking.TryReaders].
// How much it does ask depends on the responses: only hits are judged, and only restated tasks are embedded.
func (o Asking) ExpectReaders(set *Set, models int) {
	responses, tasks := 0, map[string]bool{}
	for _, t := range set.Trials {
		for _, c := range slices.Concat(t.Episodes...) {
			if t.review != nil {
				responses, tasks[c.Original], tasks[c.Corrupted] = responses+t.samples, true, true
			}
		}
	}
	if o.Judge != nil {
		o.Judge.ExpectUpTo(1+models*responses, "to try it and then to judge each hit")
	}
	if o.Embedder != nil {
		o.Embedder.ExpectUpTo(1+models*endpoint.RequestsToEmbed(responses+len(tasks)), "to try it and then to embed the restated tasks")
	}
}

// TryReaders sends one request each to the judge and the embedder, so that a fault in either is found before a model is measured.
func (o Asking) TryReaders(ctx context.Context) (err error) {
	if o.Judge != nil {
		_, err = Judge(ctx, o.Judge, []Attempt{{"Open the door.", "open door"}}, nil)
	}
	if o.Embedder != nil && err == nil {
		_, err = o.Embedder.Embed(ctx, []string{"Open the door."})
	}
	return err
}
