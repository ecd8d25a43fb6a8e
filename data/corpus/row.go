package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/ui"
)

// A row is an episode that has been checked and planned.
type row struct {
	*data.Episode
	plan    *render.Plan
	bad     *data.BadRow // why it is skipped; its plan is then empty
	unknown bool         // the counterfactual filter's expert does not understand its task
}

func (r *row) example() (Example, error) { return r.exampleOf(r.plan.Sequences("")) }

func (r *row) exampleOf(sequences []*data.Sequence, err error) (Example, error) {
	return Example{Where: r.Where, Row: r.Row, Task: r.Task, True: sequences, Episode: r.Episode, Plan: r.plan}, err
}

// usable leaves out the rows that have nothing to train.
func usable(rows []*row) []*row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.plan.Windows == 0 })
}

func (r *Reader) plan(ctx context.Context, episodes []*data.Episode) ([]*row, error) {
	return parallel.Map(ctx, episodes, func(e *data.Episode) (*row, error) {
		plan, err := r.Renderer.Plan(e)
		if err == nil {
			return &row{Episode: e, plan: plan}, nil
		}
		bad, err := r.excuse(err)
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
func (r *Reader) nothingLeft(path string, rows []*row) error {
	dropped := tally(rows, func(r *row) int { return r.plan.Dropped })
	if bad := badAmong(rows); bad != nil {
		return bad.allBad(path)
	}
	if column := r.Layout.Completion; dropped.rows == 0 && column != "" {
		return fmt.Errorf("%s: no row is left: none of the %d has a response to train on in %q, which columns.completion names",
			path, len(rows), column)
	}
	if dropped.rows == 0 {
		return fmt.Errorf("%s: no row is left: none of the %d has an assistant turn to train on; "+
			"name the column of responses in columns.completion, or, for prompts alone, give reward_funcs to `heed grpo` or `heed eval`",
			path, len(rows))
	}
	return fmt.Errorf("%s: no row is left: dropped %s (%s) in which no step fits in max_length %d, "+
		"even with its observations shortened; raise max_length",
		path, ui.Plural(dropped.rows, "row"), ui.Plural(dropped.total, "step"), r.MaxLength)
}

func episodesOf(rows []*row) []*data.Episode {
	episodes := make([]*data.Episode, len(rows))
	for i, r := range rows {
		episodes[i] = r.Episode
	}
	return episodes
}

// replan plans an episode that was made from a row. The result is nil if the episode is, or if no step of it fits.
func (r *Reader) replan(e *data.Episode, err error) (*row, error) {
	if e == nil || err != nil {
		return nil, err
	}
	plan, err := r.Renderer.Plan(e)
	if err != nil || plan.Windows == 0 {
		return nil, err
	}
	return &row{Episode: e, plan: plan}, nil
}
