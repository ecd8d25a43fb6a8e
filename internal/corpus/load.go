package corpus

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/env/alfworld"
	"github.com/heed/heed/model/tokenizer"
)

// A row is an episode that has been checked and planned.
type row struct {
	*data.Episode
	plan    *data.Plan
	obscure bool // the counterfactual filter's expert does not understand its task
}

func (r *row) example() (Example, error) {
	sequences, err := r.plan.Sequences("")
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
	renderer  *data.Renderer
	pattern   *regexp.Regexp
	maxLength int
}

// NewRenderer returns the renderer that the job trains and plays with, for a model that reads contextLength tokens.
func NewRenderer(job *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*data.Renderer, error) {
	if job.MaxLength > contextLength {
		return nil, fmt.Errorf("max_length is %d, but the model reads at most %d tokens; lower it, or leave it out", job.MaxLength, contextLength)
	}
	options := data.RenderOptions{
		TemplateKwargs: job.ChatTemplateKwargs, MaxLength: cmp.Or(job.MaxLength, contextLength), MaxObservationLength: job.MaxObservationLength,
	}
	if isStepwise(job) {
		var err error
		if options.Stepwise, err = data.NewStepwise(job.Prompt.Template, job.Prompt.History); err != nil {
			return nil, fmt.Errorf("prompt.template: %w", err)
		}
	}
	return data.NewRenderer(tok, options), nil
}

func isStepwise(job *configs.Job) bool { return job.Prompt.Format == "stepwise" }

func newLoader(job *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*loader, error) {
	renderer, err := NewRenderer(job, tok, contextLength)
	if err != nil {
		return nil, err
	}
	l := &loader{job: job, tok: tok, renderer: renderer, maxLength: cmp.Or(job.MaxLength, contextLength)}
	if job.Task.Pattern != "" {
		if l.pattern, err = regexp.Compile(job.Task.Pattern); err != nil {
			return nil, fmt.Errorf("task.pattern: %w", err)
		}
	}
	return l, nil
}

// A setting is a key of the job that names a column, or none.
type setting struct{ key, column string }

// A dataset is episodes, and what there is to say about where they came from.
type dataset struct {
	*data.Set
	notices []string
}

// open reads files, or plays houses.
func (l *loader) open(ctx context.Context, name string, columns []string) (*dataset, error) {
	if alfworld.IsHouse(name) {
		return l.play(ctx, name, columns)
	}
	set, err := data.Read(ctx, name, columns...)
	if err != nil {
		return nil, err
	}
	return &dataset{set, fileNotices(name, set)}, nil
}

// read loads a data set that must have the given columns, and finds each row's task.
func (l *loader) read(ctx context.Context, path string, required ...setting) (*dataset, error) {
	taskColumn := l.job.Task.Column
	if taskColumn != configs.Default().Task.Column {
		required = append(required, setting{"task.column", taskColumn})
	}
	columns := []string{taskColumn, gameColumn}
	// The probes take a house's commands from its game.
	if isStepwise(l.job) || l.job.Eval.Decoding != "free" && !alfworld.IsHouse(path) {
		columns = append(columns, data.AdmissibleColumn)
	}
	for _, s := range required {
		columns = append(columns, s.column)
	}
	set, err := l.open(ctx, path, columns)
	if err != nil {
		return nil, err
	}
	for _, s := range required {
		if s.column != "" && !slices.Contains(set.Columns, s.column) {
			return nil, fmt.Errorf("%s: there is no column %q, which %s needs; the columns are %q", path, s.column, s.key, set.Columns)
		}
	}
	sources, err := inParallel(ctx, set.Episodes, func(e *data.Episode) (data.TaskSource, error) {
		err := e.FindTask(taskColumn, l.pattern)
		return e.TaskSource, err
	})
	if err != nil {
		return nil, err
	}
	has := func(source data.TaskSource) bool { return slices.Contains(sources, source) }
	if l.pattern != nil && !has(data.FromPattern) && !has(data.FromColumn) && !has(data.NotInPrompt) {
		return nil, fmt.Errorf("%s: task.pattern `%s` matches no prompt in any row", path, l.pattern)
	}
	return set, nil
}

func (l *loader) plan(ctx context.Context, episodes []*data.Episode) ([]*row, error) {
	return inParallel(ctx, episodes, func(e *data.Episode) (*row, error) {
		plan, err := l.renderer.Plan(e)
		return &row{Episode: e, plan: plan}, err
	})
}

// nothingLeft explains why none of the rows is usable.
func (l *loader) nothingLeft(path string, rows []*row) error {
	dropped := tally(rows, func(r *row) int { return r.plan.Dropped })
	if dropped.rows == 0 {
		return fmt.Errorf("%s: no row is left: none of the %d has an assistant turn to train on", path, len(rows))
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
