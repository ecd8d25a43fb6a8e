package env

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// attempts is how often an episode is started before it is left out.
const attempts = 3

// Rollout says how episodes are played.
type Rollout struct {
	Batch    int // episodes in play at once, or fewer if a Remote has no room for them
	MaxSteps int // an episode ends after this many

	// Progress, unless it is nil, is given the episodes ended and the steps taken so far, after each call of Act.
	Progress func(ended, steps int)
}

// Play plays each episode to its end. One that ends gives its place in the batch to the next.
// Every episode that was begun has its Env closed, whether or not there is an error.
//
// The episodes of a [Remote] are reset and stepped concurrently, and all others in order. An episode that fails with
// [ErrLost] is ended for the policy and started again; after three starts it is left with [Episode.Lost] set.
//
// Where there are tools, an action that is malformed, or calls a tool that is not offered, never reaches the
// environment. It is marked Malformed and costs a step, and the next state says what was wrong.
func Play(ctx context.Context, policy Policy, episodes []*Episode, r Rollout) (err error) {
	if r.Batch < 1 || r.MaxSteps < 1 {
		return fmt.Errorf("a rollout needs a batch and a step limit above 0, not %d and %d", r.Batch, r.MaxSteps)
	}
	t := &table{Rollout: r, policy: policy, fresh: episodes}
	defer func() {
		for _, s := range t.seats {
			if s.begun && !s.over {
				err = errors.Join(err, t.end(s))
			}
		}
	}()
	for len(t.seats)+len(t.fresh) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := t.fill(ctx); err != nil {
			return err
		}
		if err := t.turn(ctx); err != nil {
			return err
		}
		t.seats = slices.DeleteFunc(t.seats, func(s *seat) bool { return s.over })
	}
	return nil
}

// A table is the state of one call of Play.
type table struct {
	Rollout
	policy       Policy
	fresh        []*Episode
	seats        []*seat
	ended, steps int
}

// A seat is an episode in the batch. It waits for a reset while it is neither playing nor over.
type seat struct {
	*Episode
	given                string // the task that it came with
	begun, playing, over bool
	failures             int
	err                  error // of its latest reset or step
}

func (t *table) those(are func(*seat) bool) (seats []*seat) {
	for _, s := range t.seats {
		if are(s) {
			seats = append(seats, s)
		}
	}
	return seats
}

// fill resets as many episodes as there is room for. It waits for room only if none is in play:
// those in play may be what takes it up, and they go on only once fill returns.
func (t *table) fill(ctx context.Context) error {
	for ; len(t.seats) < t.Batch && len(t.fresh) > 0; t.fresh = t.fresh[1:] {
		t.seats = append(t.seats, &seat{Episode: t.fresh[0], given: t.fresh[0].Task})
	}
	waiting := t.those(func(s *seat) bool { return !s.playing })
	if len(waiting) == len(t.seats) {
		s := waiting[0]
		s.begun = true
		s.State, s.err = s.Env.Reset(ctx)
		if err := t.settle(s); err != nil {
			return err
		}
		waiting = waiting[1:]
	}
	each(waiting, func(s *seat) {
		if remote, ok := s.Env.(Remote); ok {
			s.State, s.err = remote.TryReset(ctx)
		} else {
			s.State, s.err = s.Env.Reset(ctx)
		}
		s.begun = s.begun || !errors.Is(s.err, ErrBusy)
	})
	return t.settle(slices.DeleteFunc(waiting, func(s *seat) bool { return errors.Is(s.err, ErrBusy) })...)
}

// turn takes a step in every episode that is in play.
func (t *table) turn(ctx context.Context) error {
	seats := t.those(func(s *seat) bool { return s.playing })
	if len(seats) == 0 {
		return nil
	}
	batch := make([]*Episode, len(seats))
	for i, s := range seats {
		batch[i] = s.Episode
	}
	actions, err := t.policy.Act(ctx, batch)
	if err != nil {
		return err
	}
	var sent []*seat
	for i, s := range seats {
		if s.Resigned = actions[i].Resign; s.Resigned {
			continue
		}
		step := Step{s.State, actions[i]}
		if why := objection(step.Action, s.First().Tools); why != "" {
			step.Malformed, s.State = true, State{Observation: why, Admissible: step.Admissible, Won: step.Won}
		} else {
			sent = append(sent, s)
		}
		s.Steps, t.steps = append(s.Steps, step), t.steps+1
	}
	each(sent, func(s *seat) {
		last := &s.Steps[len(s.Steps)-1]
		s.State, s.err = s.Env.Step(ctx, last.Command)
		last.Malformed = last.Malformed || s.State.Refused
	})
	if err = t.settle(seats...); err == nil && t.Progress != nil {
		t.Progress(t.ended, t.steps)
	}
	return err
}

// each calls do for every seat, and waits.
func each(seats []*seat, do func(*seat)) {
	var remote sync.WaitGroup
	for _, s := range seats {
		if _, ok := s.Env.(Remote); ok {
			remote.Go(func() { do(s) })
		} else {
			do(s)
		}
	}
	remote.Wait()
}

// settle decides, after a reset or a step, which episodes go on, start again or are over.
func (t *table) settle(seats ...*seat) error {
	for _, s := range seats {
		switch {
		case s.err == nil:
			if !s.playing && s.State.Task != "" {
				s.Task = s.State.Task
			}
			if s.playing = true; !s.Resigned && !s.State.Done && len(s.Steps) < t.MaxSteps {
				continue
			}
		case !errors.Is(s.err, ErrLost):
			return s.err
		case s.failures+1 < attempts:
			t.policy.End(s.Episode)
			s.playing, s.failures, s.Steps, s.Task = false, s.failures+1, nil, s.given
			continue
		default:
			s.Lost = s.err
		}
		if err := t.end(s); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) end(s *seat) error {
	s.playing, s.over, t.ended = false, true, t.ended+1
	t.policy.End(s.Episode)
	return s.Env.Close()
}
