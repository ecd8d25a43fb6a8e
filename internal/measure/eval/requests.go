package eval

import (
	"context"
	"errors"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
)

// Expect tells an endpoint all that scoring it on a file will ask. No prompt of a file depends on an answer.
func Expect(ctx context.Context, remote agent.Remote, f File) error {
	_, err := f.Score(ctx, rehearsal{remote, remote.Expect}, agent.Guide{}, ranks.Alone(), func(string) {})
	if errors.Is(err, agent.ErrUnanswered) {
		return nil
	}
	return err
}

// A rehearsal counts the requests that it is given, and answers none.
type rehearsal struct {
	agent.Decoder
	count func([]model.Request, model.Sampling) error
}

func (r rehearsal) Sample(_ context.Context, requests []model.Request, s model.Sampling) ([]model.Response, error) {
	return make([]model.Response, len(requests)), r.count(requests, s)
}

// MostResponses is the most that playing every game can take, with so many candidates for each action.
func (s *Suite) MostResponses(candidates int) int {
	return len(s.games()) * s.options.MaxSteps * candidates
}

// MostBacktracking is the most responses that [Suite.Backtrack] can add, with or without a locator's marks.
func (s *Suite) MostBacktracking(located bool) int {
	marks := len(MarkNames())
	if !located {
		marks--
	}
	return marks * len(s.games()) * (s.options.MaxSteps + backtrackDraws)
}
