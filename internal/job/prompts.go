package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
)

// A promptSet is a split of a data set, as games that end after one response.
type promptSet struct {
	*play.Set
	Notices []string
	Digest  string
}

var errKwargs = errors.New("it has chat_template_kwargs of its own")

// loadPrompts reads a split of the job's data set, held-out rows included. Each game can be scored by the reward functions.
func loadPrompts(ctx context.Context, reader *corpus.Reader, split corpus.Split, rewards configs.Reward) (*promptSet, error) {
	read, err := reader.Prompts(ctx, split)
	if err != nil {
		return nil, err
	}
	return newPromptSet(read, reader, rewards)
}

// newPromptSet makes games of rows that have been read.
func newPromptSet(read *corpus.Prompts, reader *corpus.Reader, rewards configs.Reward) (*promptSet, error) {
	rows := slices.Concat(read.Episodes, read.HeldOut)
	all := make([]play.Game, len(rows))
	for i, e := range rows {
		all[i] = promptGame(e, reader)
	}
	faults, notices, err := reward.Screen(reward.Options{Reward: rewards, Dataset: reader.Name}, all)
	if err != nil {
		return nil, err
	}
	for i, e := range rows {
		if len(e.Kwargs) > 0 && reader.Format1 { // such a run began without these rows
			faults[i] = fmt.Errorf("%w, which GRPO did not take when this run began", errKwargs)
		}
	}
	s := &promptSet{Set: &play.Set{}, Notices: append(read.Notices, notices...), Digest: read.Digest}
	return s, s.keep(all, faults, reader.SkipBadRows)
}

// keep takes the games that have no fault. The others stop the job or, if it skips bad rows, are counted by cause.
func (s *promptSet) keep(all []play.Game, faults []error, skip bool) error {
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
	case bad > 0 && !skip:
		return fmt.Errorf("%w\n%d of the %d rows can't be used; on_bad_row: skip leaves them out", first[causes[0]], bad, len(all))
	}
	for _, cause := range causes {
		s.Notices = append(s.Notices, fmt.Sprintf("skipped %d of %d rows: %v (first at %v)", count[cause], len(all), cause, first[cause]))
	}
	return nil
}

func promptGame(e *data.Episode, reader *corpus.Reader) play.Game {
	var task, taskType string
	if reader.Holdout.Column != "" {
		taskType = reader.TypeOf(e)
	}
	if e.TaskSource != data.NotInPrompt && (e.TaskSource != data.Guessed || reader.Task.AllowGuess) {
		task = e.Task
	}
	return play.PromptGame(e, task, taskType)
}
