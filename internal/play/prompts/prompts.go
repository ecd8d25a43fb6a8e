// Package prompts makes games of a data set's single-turn prompts.
package prompts

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
)

// Set is a split of a data set, as games that end after one response.
type Set struct {
	*play.Set
	Notices []string
	Digest  string
}

var errKwargs = errors.New("it has chat_template_kwargs of its own")

// Load reads the training split of the job's data set, held-out rows included, or, with validation, its test split.
// Each game can be scored by the job's reward functions.
func Load(ctx context.Context, job *configs.Job, validation bool) (*Set, error) {
	split := corpus.Training
	if validation {
		split = corpus.Validation
	}
	read, err := corpus.ReadPrompts(ctx, job, split, nil)
	if err != nil {
		return nil, err
	}
	return From(read, job)
}

// From makes games of rows that have been read.
func From(read *corpus.Prompts, job *configs.Job) (*Set, error) {
	rows := slices.Concat(read.Episodes, read.HeldOut)
	all := make([]play.Game, len(rows))
	for i, e := range rows {
		all[i] = gameOf(e, job)
	}
	faults, notices, err := reward.Screen(reward.Options{Reward: job.Reward, Dataset: job.Dataset}, all)
	if err != nil {
		return nil, err
	}
	for i, e := range rows {
		if len(e.Kwargs) > 0 {
			faults[i] = fmt.Errorf("%w, which GRPO does not take; set them in the config, for all rows", errKwargs)
		}
	}
	s := &Set{Set: &play.Set{}, Notices: append(read.Notices, notices...), Digest: read.Digest}
	return s, s.keep(all, faults, job)
}

// keep takes the games that have no fault. The others stop the job or, if it skips bad rows, are counted by cause.
func (s *Set) keep(all []play.Game, faults []error, job *configs.Job) error {
	var causes []error
	count, first := map[error]int{}, map[error]error{}
	for i, g := range all {
		if faults[i] == nil {
			s.Games = append(s.Games, g)
			continue
		}
		cause := errors.Unwrap(faults[i])
		if count[cause]++; count[cause] == 1 {
			causes, first[cause] = append(causes, cause), fmt.Errorf("%s: %w", g.Name, faults[i])
		}
	}
	switch bad := len(all) - len(s.Games); {
	case len(s.Games) == 0:
		return fmt.Errorf("%w\nNo row can be used", first[causes[0]])
	case bad > 0 && job.Data.OnBadRow != "skip":
		return fmt.Errorf("%w\n%d of the %d rows can't be used; on_bad_row: skip leaves them out", first[causes[0]], bad, len(all))
	}
	for _, cause := range causes {
		s.Notices = append(s.Notices, fmt.Sprintf("skipped %d of %d rows: %v (first at %v)", count[cause], len(all), cause, first[cause]))
	}
	return nil
}

func gameOf(e *data.Episode, job *configs.Job) play.Game {
	g := play.Game{Name: e.Where, Columns: e.Whole().Columns}
	if job.Holdout.Column != "" {
		g.Type = corpus.TypeOf(e, job)
	}
	if e.TaskSource != data.NotInPrompt && (e.TaskSource != data.Guessed || job.Task.AllowGuess) {
		g.Task = e.Task
	}
	g.Episode = func() *env.Episode {
		return &env.Episode{Env: prompt{e, g.Task}, Name: g.Name, Task: g.Task, Seed: uint64(e.Row)}
	}
	return g
}

// A prompt is an environment that shows a row, and ends at the first response.
type prompt struct {
	row  *data.Episode
	task string
}

func (p prompt) Reset(context.Context) (env.State, error) {
	turns := p.row.Messages()
	return env.State{Observation: turns[len(turns)-1].Content, Turns: turns, Tools: p.row.Whole().Tools, Task: p.task}, nil
}

func (prompt) Step(context.Context, string) (env.State, error) { return env.State{Done: true}, nil }

func (prompt) Close() error { return nil }
