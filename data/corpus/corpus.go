// Package corpus turns a job's data sets into what is trained on and what is measured.
//
// A [Reader] reads and checks every row before training starts, finds its task, and counts whatever is skipped or split.
// [Load] then holds rows out, chooses those to probe on, and readies the swaps. Episodes are kept as text, most of a large
// data set's in a temporary file. [Corpus.Batch] tokenises a step's rows when they are needed. A batch depends only on
// the data, the seed and the step, so resuming needs no replay.
//
// swap.go gives each row its swap, and contrast.go the step at which the swap calls for another action.
package corpus

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/augment"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/env"
)

// Options says how the training rows are ordered, swapped and changed.
type Options struct {
	Seed       uint64
	UpdateSize int // rows in an update

	EveryTurn    bool // the loss is on more than the responses
	Observations bool // observations have a loss of their own

	Probe        ProbeOptions
	Swaps        SwapOptions
	Augmentation AugmentOptions
	Expert       env.Expert // for the counterfactual filter and the augmentations
}

// Counts says where a data set's rows went. Rows is the sum of Training, HeldOut, SetAside and Skipped.
type Counts struct {
	Rows, Training, HeldOut int
	SetAside                int // for the probe set
	Skipped                 int // bad, with no step to train, or with none that fits

	Split, Windows int // training rows with more than one window, and their windows
	Shortened      int // observations in training rows
	DroppedSteps   int
}

// Corpus is a job's data. It is safe for concurrent use.
type Corpus struct {
	reader      *Reader
	options     Options
	rows        []*row // for training, in the order of the data set
	validation  []*row
	probe       *Sample
	swapper     *perturb.Swapper   // of the training rows' tasks; nil if nothing needs one
	contraster  *Contraster        // nil unless swaps are contrasts
	augmenter   *augment.Augmenter // nil if no row is changed or paired
	counts      Counts
	notices     []string
	fingerprint string

	mu    sync.Mutex
	epoch int
	order []*row // in that epoch
}

// Load prepares a job's data.
func Load(ctx context.Context, r *Reader, o Options) (*Corpus, error) {
	c := &Corpus{reader: r, options: o, probe: &Sample{}}
	set, kept, held, err := r.readTraining(ctx, use{columns: c.columns()})
	if err != nil {
		return nil, err
	}
	all, err := r.plan(ctx, kept)
	if err != nil {
		return nil, err
	}
	if c.rows, c.fingerprint = usable(all), set.Digest; len(c.rows) == 0 {
		return nil, r.nothingLeft(r.Name, all)
	}
	c.counts = Counts{Rows: set.Rows, HeldOut: len(held), Skipped: set.Rows - len(held) - len(c.rows)}
	c.notices = slices.Concat(set.notices, r.notices(all), r.taskNotices(c.rows))
	if r.Validates {
		if err := c.loadValidation(ctx); err != nil {
			return nil, err
		}
	}
	if o.Probe.Episodes > 0 {
		if err := c.chooseProbeRows(ctx, held); err != nil {
			return nil, err
		}
	}
	if err := c.checkGames(ctx); err != nil {
		return nil, err
	}
	if err := c.prepareSwaps(ctx, held); err != nil {
		return nil, err
	}
	if err := c.prepareAugmentation(ctx, held); err != nil {
		return nil, err
	}
	c.count(all)
	return c, c.checkObservations()
}

// columns lists those that the training rows must have.
func (c *Corpus) columns() (columns []Column) {
	o := c.options
	if o.Swaps.On() {
		columns = append(columns, SwapColumn("task_perturbation.swap_column", o.Swaps.Column),
			Column{Key: "task_perturbation.same_column", Name: c.reader.SameColumn})
	}
	if key := o.NeedsExpert(); key != "" {
		columns = append(columns, Column{Key: key, Name: data.GameColumn})
	}
	if o.Probe.Dataset == "" && !c.probesValidation() {
		columns = append(columns, o.Probe.Columns...)
	}
	return columns
}

// loadValidation checks and plans the validation split.
func (c *Corpus) loadValidation(ctx context.Context) error {
	var u use
	if c.options.Probe.Dataset == "" && c.probesValidation() {
		u.columns = c.options.Probe.Columns
	}
	set, err := c.reader.readSplit(ctx, Validation, u)
	if err != nil {
		return err
	}
	all, err := c.reader.plan(ctx, set.Episodes)
	if err != nil {
		return err
	}
	if c.validation = usable(all); len(c.validation) == 0 {
		return c.reader.nothingLeft(set.name, all)
	}
	c.noticeAbout("validation", append(set.notices, c.reader.notices(all)...))
	return nil
}

func (c *Corpus) noticeAbout(subject string, notices []string) {
	for _, notice := range notices {
		c.notices = append(c.notices, subject+": "+notice)
	}
}

// checkObservations refuses a loss on observations where it would have no token.
func (c *Corpus) checkObservations() error {
	if !c.options.Observations {
		return nil
	}
	for _, r := range c.rows {
		sequences, err := r.plan.WithObservations()
		if err != nil || slices.ContainsFunc(sequences, func(s *data.Sequence) bool { return len(s.Steps) > len(s.Responses().Steps) }) {
			return err
		}
	}
	return fmt.Errorf("%s: no observation follows a trained response, so observation_weight would do nothing; remove it", c.reader.Name)
}

func (c *Corpus) count(all []*row) {
	c.counts.Training = len(c.rows)
	for _, r := range all {
		c.counts.DroppedSteps += r.plan.Dropped
	}
	for _, r := range c.rows {
		c.counts.Shortened += r.plan.Shortened
		if r.plan.Windows > 1 {
			c.counts.Split++
			c.counts.Windows += r.plan.Windows
		}
	}
}

// Counts says where the rows went.
func (c *Corpus) Counts() Counts { return c.counts }

// Notices counts everything that was skipped, split, shortened or guessed, a sentence each.
func (c *Corpus) Notices() []string { return c.notices }

// Fingerprint identifies the content of the data and probe files.
func (c *Corpus) Fingerprint() string { return c.fingerprint }

// Probe returns the rows that each checkpoint is measured on.
func (c *Corpus) Probe() *Sample { return c.probe }

// LongestResponse is the most tokens in a response that is trained on.
func (c *Corpus) LongestResponse() (tokens int) {
	for _, r := range c.rows {
		tokens = max(tokens, r.plan.LongestResponse)
	}
	return tokens
}
