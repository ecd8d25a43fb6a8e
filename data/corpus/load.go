package corpus

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/read/datafiles"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/alfworld"
)

// A row is an episode that has been checked and planned.
type row struct {
	*data.Episode
	plan    *render.Plan
	bad     *data.BadRow // why it is skipped; its plan is then empty
	obscure bool         // the counterfactual filter's expert does not understand its task
}

func (r *row) example() (Example, error) { return r.exampleOf(r.plan.Sequences("")) }

func (r *row) exampleOf(sequences []*data.Sequence, err error) (Example, error) {
	return Example{Where: r.Where, Row: r.Row, Task: r.Task, True: sequences, episode: r.Episode, plan: r.plan}, err
}

// usable leaves out the rows that have nothing to train.
func usable(rows []*row) []*row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.plan.Windows == 0 })
}

// A loader reads and plans data sets as a job says.
type loader struct {
	job       *configs.Job
	tok       *tokenizer.Tokenizer
	renderer  *render.Renderer
	pattern   *regexp.Regexp
	maxLength int
	prompts   bool         // rows are read as prompts, with all their columns
	notify    func(string) // told of downloads; may be nil
}

// NewRenderer returns the renderer that the job trains and plays with, for a model that reads contextLength tokens.
func NewRenderer(job *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*render.Renderer, error) {
	if job.MaxLength > contextLength {
		return nil, fmt.Errorf("max_length is %d, but the model reads at most %d tokens; lower it, or leave it out", job.MaxLength, contextLength)
	}
	options := render.Options{
		TemplateKwargs: job.ChatTemplateKwargs, MaxLength: cmp.Or(job.MaxLength, contextLength), MaxObservationLength: job.MaxObservationLength,
		TaskBoost: float32(job.Prompt.TaskBoost),
	}
	if isStepwise(job) {
		var err error
		if options.Stepwise, err = render.NewStepwise(job.Prompt.Template, job.Prompt.History); err != nil {
			return nil, fmt.Errorf("prompt.template: %w", err)
		}
	}
	return render.New(tok, options), nil
}

func isStepwise(job *configs.Job) bool { return job.Prompt.Format == "stepwise" }

func newLoader(job *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*loader, error) {
	renderer, err := NewRenderer(job, tok, contextLength)
	if err != nil {
		return nil, err
	}
	l, err := newReader(job)
	if err != nil {
		return nil, err
	}
	l.tok, l.renderer, l.maxLength = tok, renderer, cmp.Or(job.MaxLength, contextLength)
	return l, nil
}

// newReader returns a loader that cannot plan.
func newReader(job *configs.Job) (_ *loader, err error) {
	l := &loader{job: job}
	if job.Task.Pattern != "" {
		if l.pattern, err = regexp.Compile(job.Task.Pattern); err != nil {
			return nil, fmt.Errorf("task.pattern: %w", err)
		}
	}
	return l, nil
}

// textInMemory is how many bytes of a data set's text are held. The rest is read again when it is needed.
var textInMemory = 64 << 20

// A setting is a key of the job that names a column, or none.
type setting struct{ key, column string }

// read loads a data set to measure on, other than the job's own: its test split if it has splits.
func (l *loader) read(ctx context.Context, path string, required ...setting) (*dataset, error) {
	return l.readWith(ctx, path, required, func(o *opener) (*dataset, error) {
		return o.openFirst(ctx, configs.Source{Path: path}, datafiles.Test, datafiles.Validation, datafiles.Train)
	})
}

// readSplit loads a split of the job's own data sets.
func (l *loader) readSplit(ctx context.Context, split Split, required ...setting) (*dataset, error) {
	set, err := l.readWith(ctx, l.job.Dataset, required, func(o *opener) (*dataset, error) { return o.openSplit(ctx, split) })
	if err != nil {
		return nil, err
	}
	d := l.job.Data
	for _, s := range []setting{{"columns.messages", d.Messages}, {"columns.prompt", d.Prompt}, {"columns.completion", d.Completion}} {
		if s.column != "" && !set.Has(s.column) {
			return nil, set.lacks(s)
		}
	}
	return set, nil
}

func (d *dataset) lacks(s setting) error {
	advice := ""
	if s.key == "holdout.column" { // often a recipe's, and not the user's own
		advice = "\nTo hold nothing out, add holdout=null"
	}
	return fmt.Errorf("%s: there is no column %q, which %s needs; the columns are %q%s", d.name, s.column, s.key, d.Columns, advice)
}

// readWith opens a data set that must have the given columns, and finds each row's task.
func (l *loader) readWith(ctx context.Context, name string, required []setting, open func(*opener) (*dataset, error)) (*dataset, error) {
	taskColumn, d := l.job.Task.Column, l.job.Data
	if taskColumn != configs.Default().Task.Column {
		required = append(required, setting{"task.column", taskColumn})
	}
	required = slices.DeleteFunc(required, func(s setting) bool { return s.column == "" })
	options := read.Options{
		Messages: d.Messages, Prompt: d.Prompt, Completion: d.Completion, Prompts: l.prompts, TrainPrompt: l.job.TrainsPrompt(),
		Keep: []string{taskColumn, gameColumn}, KeepAll: l.prompts, Spill: &read.Spill{Budget: textInMemory},
	}
	// The probes take a house's commands from its game.
	if isStepwise(l.job) || l.job.Eval.Decoding != "free" && !alfworld.IsHouse(name) {
		options.Keep = append(options.Keep, data.AdmissibleColumn)
	}
	for _, s := range required {
		options.Keep = append(options.Keep, s.column)
	}
	set, err := open(&opener{l, options})
	if err != nil {
		return nil, offerSkip(err)
	}
	for _, s := range required {
		has := func(e *data.Episode) bool { return e.Column(s.column) != nil }
		if len(set.Episodes) > 0 && !slices.Contains(set.Columns, s.column) && !slices.ContainsFunc(set.Episodes, has) {
			return nil, set.lacks(s)
		}
	}
	if err := l.check(ctx, set, required); err != nil {
		return nil, err
	}
	stated := func(e *data.Episode) bool {
		return e.TaskSource == data.FromPattern || e.TaskSource == data.FromColumn || e.TaskSource == data.NotInPrompt
	}
	if l.pattern != nil && !slices.ContainsFunc(set.Episodes, stated) {
		return nil, fmt.Errorf("%s: task.pattern `%s` matches no prompt in any row", name, l.pattern)
	}
	return set, nil
}

// check finds each row's task and reads the cells that the job needs, so that a row that fails is skipped before any is used.
func (l *loader) check(ctx context.Context, set *dataset, required []setting) error {
	bad, err := inParallel(ctx, set.Episodes, func(e *data.Episode) (*data.BadRow, error) {
		err := e.FindTask(l.job.Task.Column, l.pattern)
		for _, s := range required {
			switch {
			case err != nil:
			case strings.HasSuffix(s.key, ".swap_column"):
				_, err = givenSwaps(e, s.column)
			case s.key != "probe.wrong_column":
				_, err = readCell(e, s.column)
			}
		}
		return l.excuse(err)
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

func (l *loader) plan(ctx context.Context, episodes []*data.Episode) ([]*row, error) {
	return inParallel(ctx, episodes, func(e *data.Episode) (*row, error) {
		plan, err := l.renderer.Plan(e)
		if err == nil {
			return &row{Episode: e, plan: plan}, nil
		}
		bad, err := l.excuse(err)
		return &row{Episode: e, plan: &render.Plan{}, bad: bad}, err
	})
}

// badAmong counts the rows that could not be planned.
func badAmong(rows []*row) (bad badRows) {
	for _, r := range rows {
		if r.bad != nil {
			bad.add(r.bad)
		}
	}
	return bad
}

// nothingLeft explains why none of the rows is usable.
func (l *loader) nothingLeft(path string, rows []*row) error {
	dropped := tally(rows, func(r *row) int { return r.plan.Dropped })
	if bad := badAmong(rows); bad != nil {
		return bad.allBad(path)
	}
	if column := l.job.Data.Completion; dropped.rows == 0 && column != "" {
		return fmt.Errorf("%s: no row is left: none of the %d has a response to train on in %q, which columns.completion names", path, len(rows), column)
	}
	if dropped.rows == 0 {
		return fmt.Errorf("%s: no row is left: none of the %d has an assistant turn to train on; "+
			"name the column of responses in columns.completion, or train on prompts alone with `heed grpo`", path, len(rows))
	}
	return fmt.Errorf("%s: no row is left: dropped %s (%s) in which no step fits in max_length %d, even with its observations shortened; raise max_length",
		path, plural(dropped.rows, "row"), plural(dropped.total, "step"), l.maxLength)
}

// inParallel maps items on all cores. Its error is that of the first item that fails, whichever core is faster.
func inParallel[In, Out any](ctx context.Context, items []In, f func(In) (Out, error)) ([]Out, error) {
	results, errs := make([]Out, len(items)), make([]error, len(items))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(items) && running.Err() == nil; i++ {
		group.Go(func() (err error) {
			defer func() {
				// The command's own recover does not reach this goroutine.
				if cause := recover(); cause != nil {
					err = fmt.Errorf("internal error, please report it: %v", cause)
				}
				errs[i] = err
			}()
			results[i], err = f(items[i])
			return err
		})
	}
	if group.Wait() != nil {
		return nil, cmp.Or(errs...)
	}
	return results, ctx.Err()
}
