// Package rollout makes what GRPO learns from: it picks games, plays each several times with the model, turns rewards
// into advantages, and swaps the task in a share of the samples that did badly.
//
// In the native worlds all of it is a function of the weights, the seed and the round, so resuming needs no replay.
package rollout

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/prompts"
	"github.com/heed/heed/internal/stats"
)

// Source is a job's games or prompts, parted by what they are for.
type Source struct {
	Training, HeldOut *play.Set
	Probe             *play.Set // set aside from training, to be played once and measured at every checkpoint
	Validation        *play.Set // of prompts; empty unless the job has an eval_strategy
	Notices           []string
	Fingerprint       string

	job   *configs.Job
	epoch int
	order []int // of Training's games, in that epoch
}

// Load reads the job's prompts if it has a data set, and else its games.
func Load(ctx context.Context, job *configs.Job, worlds *play.Worlds) (*Source, error) {
	s := &Source{job: job, Validation: &play.Set{}}
	all, err := s.read(ctx, worlds)
	if err != nil {
		return nil, err
	}
	if err := s.holdOut(all); err != nil {
		return nil, err
	}
	s.setAside()
	what := all.String()
	if job.Dataset != "" {
		what = fmt.Sprintf("%d prompts", len(all.Games))
	}
	s.Notices = append(s.Notices, fmt.Sprintf("%s: %d for training, %d held out, %d set aside to probe",
		what, len(s.Training.Games), len(s.HeldOut.Games), len(s.Probe.Games)))
	return s, nil
}

func (s *Source) read(ctx context.Context, worlds *play.Worlds) (*play.Set, error) {
	if s.job.Dataset == "" {
		set, err := worlds.Load(ctx, s.job.Env.Games, 0)
		if err != nil {
			return nil, fmt.Errorf("env.games: %w", err)
		}
		hash := sha256.New()
		for _, g := range set.Games {
			fmt.Fprintf(hash, "%d %q %q", g.Episode().Seed, g.Task, g.Type)
		}
		s.Fingerprint = fmt.Sprintf("%x", hash.Sum(nil))
		return set, nil
	}
	set, err := prompts.Load(ctx, s.job, false)
	if err != nil {
		return nil, err
	}
	s.Notices, s.Fingerprint = set.Notices, set.Digest
	if s.job.Validates() {
		validation, err := prompts.Load(ctx, s.job, true)
		if err != nil {
			return nil, fmt.Errorf("eval_strategy needs a validation split: %w", err)
		}
		s.Validation, s.Notices = validation.Set, append(s.Notices, validation.Notices...)
	}
	return set.Set, nil
}

// Scored is every game whose episodes get rewards.
func (s *Source) Scored() *play.Set {
	return with(s.Training, slices.Concat(s.Training.Games, s.Validation.Games))
}

// Check finds out whether the games can be put to the model, and their tasks swapped. Prompts that are
// too long are bad rows. The agent needs no weights.
func (s *Source) Check(ctx context.Context, a *agent.Agent) error {
	var long []string
	var openings []*env.Episode
	for _, set := range []*play.Set{s.Training, s.Validation, s.Probe, s.HeldOut} {
		tooLong := map[string]bool{}
		for _, e := range set.Openings() {
			err := a.Check(ctx, []*env.Episode{e})
			if errors.Is(err, render.ErrTooLong) && s.job.Dataset != "" {
				long, tooLong[e.Name] = append(long, e.Name), true
			} else if err != nil {
				return err
			}
			openings = append(openings, e)
		}
		set.Games = slices.DeleteFunc(set.Games, func(g play.Game) bool { return tooLong[g.Name] })
	}
	if long != nil {
		problem := fmt.Sprintf("prompts that leave max_length no room for max_completion_length %d: %d (first %s)", s.job.GRPO.MaxCompletionLength, len(long), long[0])
		if len(s.Training.Games) == 0 || s.job.Data.OnBadRow != "skip" {
			return fmt.Errorf("%s; raise the one or lower the other or, if other prompts fit, leave these out with on_bad_row: skip", problem)
		}
		s.Notices = append(s.Notices, "skipped "+problem)
	}
	if s.job.GRPO.SwapFraction > 0 && len(openings) > 0 && !slices.ContainsFunc(openings, func(e *env.Episode) bool { return e.Task != "" }) {
		return fmt.Errorf("%s: task_perturbation needs each episode's task, and heed could only guess that it is the first user turn; "+
			"give it as a `task` column or field, set task.pattern, or accept the guess with task.allow_guess: true", openings[0].Name)
	}
	return nil
}

// with returns a set of those games, which has the expert of the one that they came from.
func with(from *play.Set, chosen []play.Game) *play.Set {
	set := *from
	set.Games, set.Skipped = chosen, 0
	return &set
}

func (s *Source) holdOut(all *play.Set) error {
	h, types := s.job.Holdout, map[string]bool{}
	if s.job.Dataset == "" && h.Column != "" && h.Column != "task_type" {
		return fmt.Errorf("holdout.column is %q, but games are held out only by task_type", h.Column)
	}
	var kept, held []play.Game
	for _, g := range all.Games {
		if types[g.Type] = true; slices.Contains(h.Values, g.Type) {
			held = append(held, g)
		} else {
			kept = append(kept, g)
		}
	}
	for _, value := range h.Values {
		if !types[value] {
			known := slices.Sorted(maps.Keys(types))
			return fmt.Errorf("holdout.values: nothing has the %s %q; the first values are %q", h.Column, value, known[:min(len(known), 12)])
		}
	}
	if len(kept) == 0 {
		return errors.New("nothing is left to train on: holdout.values holds out everything")
	}
	s.Training, s.HeldOut = with(all, kept), with(all, held)
	return nil
}

// setAside takes the probe's games from the training games, the same ones for every seed.
func (s *Source) setAside() {
	n := min(s.job.Probe.Episodes, len(s.Training.Games)/10)
	if s.job.Probe.Dataset != "" {
		n = 0
	} else if n == 0 && s.job.Probe.Episodes > 0 {
		s.Notices = append(s.Notices, fmt.Sprintf("there is no probe set: it may take a tenth of those for training, and %d are too few to spare one; "+
			"name a file of episodes in probe.dataset to measure attention", len(s.Training.Games)))
	}
	s.Probe, s.Training = Split(s.Training, n)
}

// Split parts a set into a fixed sample of up to n games and the rest, each in the set's order.
func Split(set *play.Set, n int) (sample, rest *play.Set) {
	drawn := make([]bool, len(set.Games))
	for _, i := range stats.Order("probe", 0, 0, len(drawn))[:min(n, len(drawn))] {
		drawn[i] = true
	}
	parts := map[bool][]play.Game{}
	for i, g := range set.Games {
		parts[drawn[i]] = append(parts[drawn[i]], g)
	}
	return with(set, parts[true]), with(set, parts[false])
}

// Tasks lists the distinct tasks that are known before any game of the set is played.
func Tasks(set *play.Set) []string {
	var tasks []string
	for _, g := range set.Games {
		if g.Task != "" {
			tasks = append(tasks, g.Task)
		}
	}
	slices.Sort(tasks)
	return slices.Compact(tasks)
}

// Updates is how many it takes to train once on a round's episodes.
func Updates(job *configs.Job) int { return max(1, job.GRPO.StepsPerGeneration/job.Accumulation) }

// Groups is how many games or prompts a round plays.
func Groups(job *configs.Job) int { return job.UpdateSize() * Updates(job) / job.GRPO.NumGenerations }

// RoundsPerEpoch is how many rounds go through the training games once. As in TRL, games too few
// to fill a last round wait for another epoch's order.
func (s *Source) RoundsPerEpoch() int { return max(1, len(s.Training.Games)/Groups(s.job)) }

// Games returns the games of a round, counted from 0 over the whole run.
func (s *Source) Games(round int) []play.Game {
	all, epoch := s.Training.Games, round/s.RoundsPerEpoch()
	if s.order == nil || s.epoch != epoch {
		s.epoch, s.order = epoch, stats.Order("order", uint64(s.job.Seed), epoch, len(all))
	}
	picked := make([]play.Game, Groups(s.job))
	for i := range picked {
		picked[i] = all[s.order[(round%s.RoundsPerEpoch()*len(picked)+i)%len(all)]]
	}
	return picked
}
