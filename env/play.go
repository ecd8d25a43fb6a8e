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
	b := &batch{Rollout: r, policy: policy, queued: episodes}
	defer func() {
		for _, s := range b.slots {
			if s.begun && !s.over {
				err = errors.Join(err, b.end(s))
			}
		}
	}()
	for len(b.slots)+len(b.queued) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := b.fill(ctx); err != nil {
			return err
		}
		if err := b.turn(ctx); err != nil {
			return err
		}
		b.slots = slices.DeleteFunc(b.slots, func(s *slot) bool { return s.over })
	}
	return nil
}

// A batch is the state of one call of Play.
type batch struct {
	Rollout
	policy       Policy
	queued       []*Episode
	slots        []*slot
	ended, steps int
}

// A slot is an episode in the batch. It waits for a reset while it is neither playing nor over.
type slot struct {
	*Episode
	given                string // the task that it came with
	begun, playing, over bool
	failures             int
	err                  error // of its latest reset or step
}

func (b *batch) filter(are func(*slot) bool) (slots []*slot) {
	for _, s := range b.slots {
		if are(s) {
			slots = append(slots, s)
		}
	}
	return slots
}

// fill resets as many episodes as there is room for. It waits for room only if none is in play:
// those in play may be what takes it up, and they go on only once fill returns.
func (b *batch) fill(ctx context.Context) error {
	for ; len(b.slots) < b.Batch && len(b.queued) > 0; b.queued = b.queued[1:] {
		b.slots = append(b.slots, &slot{Episode: b.queued[0], given: b.queued[0].Task})
	}
	waiting := b.filter(func(s *slot) bool { return !s.playing })
	if len(waiting) == len(b.slots) {
		s := waiting[0]
		s.begun = true
		s.State, s.err = s.Env.Reset(ctx)
		if err := b.settle(s); err != nil {
			return err
		}
		waiting = waiting[1:]
	}
	each(waiting, func(s *slot) {
		if remote, ok := s.Env.(Remote); ok {
			s.State, s.err = remote.TryReset(ctx)
		} else {
			s.State, s.err = s.Env.Reset(ctx)
		}
		s.begun = s.begun || !errors.Is(s.err, ErrBusy)
	})
	return b.settle(slices.DeleteFunc(waiting, func(s *slot) bool { return errors.Is(s.err, ErrBusy) })...)
}

// turn takes a step in every episode that is in play.
func (b *batch) turn(ctx context.Context) error {
	slots := b.filter(func(s *slot) bool { return s.playing })
	if len(slots) == 0 {
		return nil
	}
	episodes := make([]*Episode, len(slots))
	for i, s := range slots {
		episodes[i] = s.Episode
	}
	actions, err := b.policy.Act(ctx, episodes)
	if err != nil {
		return err
	}
	var sent []*slot
	for i, s := range slots {
		if s.Resigned = actions[i].Resign; s.Resigned {
			continue
		}
		step := Step{s.State, actions[i]}
		if why := objection(step.Action, s.First().Tools); why != "" {
			step.Malformed, s.State = true, State{Observation: why, Admissible: step.Admissible, Won: step.Won}
		} else {
			sent = append(sent, s)
		}
		s.Steps, b.steps = append(s.Steps, step), b.steps+1
	}
	each(sent, func(s *slot) {
		last := &s.Steps[len(s.Steps)-1]
		s.State, s.err = s.Env.Step(ctx, last.Command)
		last.Malformed = last.Malformed || s.State.Refused
	})
	if err = b.settle(slots...); err == nil && b.Progress != nil {
		b.Progress(b.ended, b.steps)
	}
	return err
}

// each calls do for every slot, and waits.
func each(slots []*slot, do func(*slot)) {
	var remote sync.WaitGroup
	for _, s := range slots {
		if _, ok := s.Env.(Remote); ok {
			remote.Go(func() { do(s) })
		} else {
			do(s)
		}
	}
	remote.Wait()
}

// settle decides, after a reset or a step, which episodes go on, start again or are over.
func (b *batch) settle(slots ...*slot) error {
	for _, s := range slots {
		switch {
		case s.err == nil:
			if !s.playing && s.State.Task != "" {
				s.Task = s.State.Task
			}
			if s.playing = true; !s.Resigned && !s.State.Done && len(s.Steps) < b.MaxSteps {
				continue
			}
		case !errors.Is(s.err, ErrLost):
			return s.err
		case s.failures+1 < attempts:
			b.policy.End(s.Episode)
			s.playing, s.failures, s.Steps, s.Task = false, s.failures+1, nil, s.given
			continue
		default:
			s.Lost = s.err
		}
		if err := b.end(s); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) end(s *slot) error {
	s.playing, s.over, b.ended = false, true, b.ended+1
	b.policy.End(s.Episode)
	return s.Env.Close()
}
