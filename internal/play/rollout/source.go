// Package rollout makes what GRPO learns from: it picks games, plays each several times with the model, turns rewards
// into advantages, and swaps the task in a share of the samples that did badly.
//
// In the native worlds all of it is a function of the weights, the seed and the round, so resuming needs no replay.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/stats"
)

// Options say which games are played, and how.
type Options struct {
	configs.GRPO
	Seed    uint64
	Prompts bool // the games are a data set's rows, which take one response each

	UpdateSize int // episodes in an update, over all the ranks
	Updates    int // that it takes to train once on a round's episodes
	BatchSize  int // episodes that a rank has in play at once, if that is at least a group
	MaxSteps   int // of an episode
	Stepwise   bool
	Neighbours int // a swap is drawn from this many nearest tasks

	SameColumn, SwapColumn string // of the games' rows: which tasks mean the same, and which to swap in

	HoldoutColumn    string
	HoldoutValues    []string
	HoldoutInherited bool // from an earlier run on other games, so that these may lack some of its values
	ProbeGames       int  // the most to set aside from training
	SkipTooLong      bool // leave out a prompt that does not fit, and don't stop
}

// Groups is how many games or prompts a round plays.
func (o Options) Groups() int { return o.UpdateSize * o.Updates / o.NumGenerations }

// Source is a job's games or prompts, parted by what they are for.
type Source struct {
	Options           Options
	Training, HeldOut *play.Set
	Probe             *play.Set // set aside from training, to be played once and measured at every checkpoint
	Validation        *play.Set // of prompts; empty unless the job has an eval_strategy
	Meanings          perturb.Meanings
	Notices           []string

	given map[string][]string // each task's swaps in the SwapColumn
	epoch int
	order []int // of Training's games, in that epoch
}

// NewSource holds out some of the games, sets some aside to probe, and keeps the rest for training. validation may be nil.
func NewSource(all, validation *play.Set, o Options) (*Source, error) {
	s := &Source{Options: o, Validation: cmp.Or(validation, &play.Set{})}
	if err := s.holdOut(all); err != nil {
		return nil, err
	}
	s.setAside()
	if err := s.readSwapColumns(all); err != nil {
		return nil, err
	}
	what := all.String()
	if o.Prompts {
		what = fmt.Sprintf("%d prompts", len(all.Games))
	}
	s.Notices = append(s.Notices, fmt.Sprintf("%s: %d for training, %d held out, %d set aside to probe",
		what, len(s.Training.Games), len(s.HeldOut.Games), len(s.Probe.Games)))
	return s, nil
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
			if errors.Is(err, render.ErrTooLong) && s.Options.Prompts {
				long, tooLong[e.Name] = append(long, e.Name), true
			} else if err != nil {
				return err
			}
			openings = append(openings, e)
		}
		set.Games = slices.DeleteFunc(set.Games, func(g play.Game) bool { return tooLong[g.Name] })
	}
	if long != nil {
		problem := fmt.Sprintf("prompts that leave max_length no room for max_completion_length %d: %d (first %s)",
			s.Options.MaxCompletionLength, len(long), long[0])
		if len(s.Training.Games) == 0 || !s.Options.SkipTooLong {
			return fmt.Errorf("%s; raise the one or lower the other or, if other prompts fit, "+
				"leave these out with on_bad_row: skip", problem)
		}
		s.Notices = append(s.Notices, "skipped "+problem)
	}
	hasTask := func(e *env.Episode) bool { return e.Task != "" }
	if s.Options.SwapFraction > 0 && len(openings) > 0 && !slices.ContainsFunc(openings, hasTask) {
		return fmt.Errorf("%s: task_perturbation needs each episode's task, and heed could only guess that it is what the user asks for; "+
			"give it as a `task` column or field, set task.pattern, or accept the guess with task.allow_guess: true", openings[0].Name)
	}
	return nil
}

// CheckSwaps refuses a perturbation that could never swap anything, where every training task is known before play.
func (s *Source) CheckSwaps() error {
	if s.Options.SwapFraction == 0 || slices.ContainsFunc(s.Training.Games, func(g play.Game) bool { return g.Task == "" }) {
		return nil
	}
	pool, tasks := s.Pool(), Tasks(s.Training)
	if slices.ContainsFunc(tasks, func(task string) bool { return len(pool.Nearest(task)) > 0 }) {
		return nil
	}
	return fmt.Errorf("task_perturbation has nothing to swap in: every training task is %.80q, or means the same. "+
		"Train on other tasks too; if that text is not the task, name it with task.column or task.pattern; "+
		"or set task_perturbation=null", tasks[0])
}

// with returns a set of those games, which has the expert of the one that they came from.
func with(from *play.Set, chosen []play.Game) *play.Set {
	set := *from
	set.Games, set.Skipped = chosen, 0
	return &set
}

func (s *Source) holdOut(all *play.Set) error {
	column, values, types := s.Options.HoldoutColumn, s.Options.HoldoutValues, map[string]bool{}
	if !s.Options.Prompts && column != "" && column != "task_type" {
		return fmt.Errorf("holdout.column is %q, but games are held out only by task_type", column)
	}
	var kept, held []play.Game
	for _, g := range all.Games {
		if types[g.Type] = true; slices.Contains(values, g.Type) {
			held = append(held, g)
		} else {
			kept = append(kept, g)
		}
	}
	for _, value := range values {
		if !types[value] && !s.Options.HoldoutInherited {
			known := slices.Sorted(maps.Keys(types))
			return fmt.Errorf("holdout.values: nothing has the %s %q; the first values are %q", column, value, known[:min(len(known), 12)])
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
	n := min(s.Options.ProbeGames, len(s.Training.Games)/10)
	if n == 0 && s.Options.ProbeGames > 0 {
		s.Notices = append(s.Notices, fmt.Sprintf("there is no probe set: it may take a tenth of those for training, "+
			"and %d are too few to spare one; name a file of episodes in probe.dataset to measure attention", len(s.Training.Games)))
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

// RoundsPerEpoch is how many rounds go through the training games once. As in TRL, games too few
// to fill a last round wait for another epoch's order.
func (s *Source) RoundsPerEpoch() int { return max(1, len(s.Training.Games)/s.Options.Groups()) }

// Games returns the games of a round, counted from 0 over the whole run.
func (s *Source) Games(round int) []play.Game {
	all, epoch := s.Training.Games, round/s.RoundsPerEpoch()
	if s.order == nil || s.epoch != epoch {
		s.epoch, s.order = epoch, stats.Order("order", s.Options.Seed, epoch, len(all))
	}
	picked := make([]play.Game, s.Options.Groups())
	for i := range picked {
		picked[i] = all[s.order[(round%s.RoundsPerEpoch()*len(picked)+i)%len(all)]]
	}
	return picked
}
