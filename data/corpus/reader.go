package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/read/datafiles"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/parallel"
)

// A Reader reads data sets as a job says: which files and columns, where the task is, and what becomes of a bad row.
type Reader struct {
	Name      string   // of the job's own data sets, for messages
	Sources   []Source // those data sets
	TestSplit string
	TestSize  float64 // test_split_size; 0: none
	Holdout   Holdout
	Measured  []Measured // the data sets that a model is scored on, none of whose rows may be trained on
	Validates bool       // the validation split is one of those

	Layout      read.Options // the fields that say how a row is read; the reader sets the others
	SkipBadRows bool
	Task        TaskOptions
	SameColumn  string    // equal values there mark tasks that mean the same
	Choices     bool      // each step's admissible actions are wanted, if the rows have them
	Generator   Generator // nil if every data set is read from files

	// Format1 chooses rows as a run in that format did, which a resume must repeat.
	Format1 bool

	// These are needed for examples, and not for prompts.
	Renderer  *render.Renderer
	MaxLength int
}

// A Generator makes the data sets that are played rather than read.
type Generator interface {
	Makes(name string) bool
	Make(ctx context.Context, name string, o read.Options) (_ *read.Set, notices []string, err error)
}

func (r *Reader) generates(name string) bool { return r.Generator != nil && r.Generator.Makes(name) }

// A Column is one that the rows must have, because a key of the job names it.
type Column struct {
	Key, Name string
	// Check returns a [data.BadRow] for a wrong value. If it is nil, the value must be text, a number or a boolean.
	Check func(e *data.Episode, name string) error
}

// textInMemory is how many bytes of a data set's text are held. The rest is read again when it is needed.
var textInMemory = 64 << 20

// A use says what is wanted of a data set's rows.
type use struct {
	columns []Column
	prompts bool // a model is to answer them, so a final response is left out, and all columns are kept
}

// readOther loads a data set to measure on, other than the job's own: its test split if it has splits.
func (r *Reader) readOther(ctx context.Context, name string, u use) (*dataset, error) {
	return r.readWith(ctx, name, u, func(o *opener) (*dataset, error) {
		return o.openFirst(ctx, Source{Path: name}, datafiles.Test, datafiles.Validation, datafiles.Train)
	})
}

// readSplit loads a split of the job's own data sets.
func (r *Reader) readSplit(ctx context.Context, split Split, u use) (*dataset, error) {
	set, err := r.readWith(ctx, r.Name, u, func(o *opener) (*dataset, error) { return o.openSplit(ctx, split) })
	if err != nil {
		return nil, err
	}
	l := r.Layout
	for _, c := range []Column{
		{Key: "columns.messages", Name: l.Messages}, {Key: "columns.prompt", Name: l.Prompt}, {Key: "columns.completion", Name: l.Completion},
		{Key: "columns.steps", Name: l.Steps}, {Key: "columns.episode", Name: l.Episode},
	} {
		if c.Name != "" && !set.Has(c.Name) {
			return nil, set.lacks(c)
		}
	}
	if split == Training && !u.prompts {
		return set, set.checkOutcomes(l)
	}
	return set, nil
}

// readTraining loads the training split, parts the held-out rows from it, and makes sure that no row is also measured on.
func (r *Reader) readTraining(ctx context.Context, u use) (set *dataset, kept, held []*data.Episode, err error) {
	u.columns = append(u.columns, Column{Key: "holdout.column", Name: r.Holdout.Column})
	if set, err = r.readSplit(ctx, Training, u); err != nil {
		return nil, nil, nil, err
	}
	if kept, held, err = r.holdOut(set); err != nil {
		return nil, nil, nil, err
	}
	kept, err = r.leaveOutMeasured(ctx, set, kept, u.prompts)
	return set, kept, held, err
}

// checkOutcomes refuses keys that were meant to leave rows out, and had nothing to go by.
func (d *dataset) checkOutcomes(o read.Options) error {
	switch {
	case o.Trained+o.Masked != "" && !d.Flagged:
		return fmt.Errorf("%s: no row, turn or part has the flag %q, which columns.trained or columns.masked names, "+
			"so everything would be trained; "+
			"check its spelling", d.name, o.Trained+o.Masked)
	case o.Reward != "" && d.Rewarded+d.Judged == 0:
		return fmt.Errorf("%s: no row has a value in %q, which columns.reward names; the columns are %q", d.name, o.Reward, d.Columns)
	case o.MinReward != nil && d.Rewarded == 0:
		return fmt.Errorf("%s: min_reward is set, but no row has a reward; name its column in columns.reward. The columns are %q",
			d.name, d.Columns)
	}
	return nil
}

func (d *dataset) lacks(c Column) error {
	advice := ""
	if c.Key == "holdout.column" { // often a recipe's, and not the user's own
		advice = "\nTo hold nothing out, add holdout=null"
	}
	return fmt.Errorf("%s: there is no column %q, which %s needs; the columns are %q%s", d.name, c.Name, c.Key, d.Columns, advice)
}

// readWith opens a data set, checks the columns that are needed, and finds each row's task.
func (r *Reader) readWith(ctx context.Context, name string, u use, open func(*opener) (*dataset, error)) (*dataset, error) {
	required := slices.Clone(u.columns)
	if r.Task.ColumnNamed {
		required = append(required, Column{Key: "task.column", Name: r.Task.Column})
	}
	required = slices.DeleteFunc(required, func(c Column) bool { return c.Name == "" })

	options := r.Layout
	options.Format1 = r.Format1
	options.Prompts, options.KeepAll, options.Spill = u.prompts, u.prompts, &read.Spill{Budget: textInMemory}
	options.Keep = []string{r.Task.Column, data.GameColumn, r.SameColumn}
	if r.Task.Stepwise || r.Choices && !r.generates(name) { // the probes take a generated game's commands from the game
		options.Keep = append(options.Keep, data.AdmissibleColumn)
	}
	for _, c := range required {
		options.Keep = append(options.Keep, c.Name)
	}
	set, err := open(&opener{r, options})
	if err != nil {
		return nil, offerSkip(err)
	}
	for _, c := range required {
		has := func(e *data.Episode) bool { return e.Column(c.Name) != nil }
		if len(set.Episodes) > 0 && !slices.Contains(set.Columns, c.Name) && !slices.ContainsFunc(set.Episodes, has) {
			return nil, set.lacks(c)
		}
	}
	if err := r.check(ctx, set, required); err != nil {
		return nil, err
	}
	return set, r.settleTasks(ctx, set)
}

// check finds each row's task and reads the cells that the job needs, so that a row that fails is skipped before any is used.
func (r *Reader) check(ctx context.Context, set *dataset, required []Column) error {
	finder := r.finder()
	bad, err := parallel.Map(ctx, set.Episodes, func(e *data.Episode) (*data.BadRow, error) {
		err := e.FindTask(finder)
		for _, c := range required {
			switch {
			case err != nil:
			case c.Check != nil:
				err = c.Check(e, c.Name)
			default:
				_, err = readCell(e, c.Name)
			}
		}
		return r.excuse(err)
	})
	if err != nil {
		return err
	}
	good := set.Episodes[:0]
	for i, e := range set.Episodes {
		if bad[i] != nil {
			set.bad.add(bad[i])
		} else {
			good = append(good, e)
		}
	}
	if len(good) == 0 {
		return set.bad.allBad(set.name)
	}
	set.Episodes, set.notices = good, append(set.notices, set.bad.notices()...)
	return nil
}
