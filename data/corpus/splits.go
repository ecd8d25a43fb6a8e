package corpus

import (
	"context"
	"fmt"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
)

// Prompts is a split of a data set whose rows a model is to answer.
type Prompts struct {
	Episodes, HeldOut []*data.Episode // with their tasks found, and all their columns
	Columns           []string
	Digest            string
	Notices           []string
}

// ReadPrompts reads a split of the job's data set, with any final response left out of each row.
// Only the training split has rows held out. notify is told of downloads, and may be nil.
func ReadPrompts(ctx context.Context, job *configs.Job, split Split, notify func(string)) (*Prompts, error) {
	l, err := newReader(job)
	if err != nil {
		return nil, err
	}
	l.notify, l.prompts = notify, true
	var holdout setting
	if split == Training {
		holdout = setting{"holdout.column", job.Holdout.Column}
	}
	set, err := l.readSplit(ctx, split, holdout)
	if err != nil {
		return nil, err
	}
	p := &Prompts{Columns: set.Columns, Digest: set.Digest, Notices: set.notices}
	if p.Episodes, p.HeldOut, err = holdOut(set.Episodes, holdout.column, job.Holdout.Values); err != nil {
		return nil, fmt.Errorf("%s: %w", job.Dataset, err)
	}
	return p, nil
}

// loadValidation checks and plans the validation split.
func (c *Corpus) loadValidation(ctx context.Context, l *loader) error {
	set, err := l.readSplit(ctx, Validation)
	if err != nil {
		return err
	}
	all, err := l.plan(ctx, set.Episodes)
	if err != nil {
		return err
	}
	if c.validation = usable(all); len(c.validation) == 0 {
		return l.nothingLeft(set.name, all)
	}
	c.noticeAbout("validation", append(set.notices, l.notices(all)...))
	return nil
}

// Validation returns the validation split in the order of its files, with no swaps. It is empty unless the job validates.
func (c *Corpus) Validation() ([]Example, error) {
	return inParallel(context.Background(), c.validation, c.trained)
}

// trained is the row with the tokens that the job's loss is on.
func (c *Corpus) trained(r *row) (Example, error) {
	if c.everything {
		return r.exampleOf(r.plan.Everything())
	}
	return r.exampleOf(r.plan.Trained())
}
