package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/augment"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// SwapOptions says how each row's swap is chosen.
type SwapOptions struct {
	How        string // contrast, nearest, random or removed; "": there are no swaps
	Neighbours int
	Column     string // holds each row's own swaps
	Filter     bool   // only the steps that the expert finds wrong under the swap are kept
	Relabel    bool   // a contrast's other action is trained too, where it is certain
}

// On reports whether rows get swaps.
func (o SwapOptions) On() bool { return o.How != "" }

// swap gives a row's example its swap for an epoch, if it has one. v is the row as any augmentation has changed it.
func (c *Corpus) swap(e *Example, r *row, v augment.Variant, epoch int) (err error) {
	if !c.swappable(r) {
		return nil
	}
	o, number := c.options.Swaps, c.draw("swap", r, epoch)
	if o.How == "contrast" {
		return c.contrast(e, r, v, epoch)
	}
	// Of several tasks in one conversation, one is swapped. A column of swaps knows only the first,
	// as does the expert, a solver of the row's game that the filter asks.
	request := data.Request{Task: r.Task}
	if r.Later != nil {
		unknown := func(other data.Request) bool { return other.Task != r.Task && (o.Column != "" || o.Filter) }
		if request = stats.Pick(slices.DeleteFunc(r.Requests(), unknown), c.draw("request", r, epoch)); request.Turns == nil {
			return nil
		}
	}
	var swap string
	switch {
	case o.Column != "":
		swap = stats.Pick(c.given(r), number)
	case o.How == "nearest":
		swap = stats.Pick(c.swapper.Nearest(request.Task), number)
	case o.How == "random":
		swap = c.swapper.Any(request.Task, number)
	default:
		swap = data.Removal
	}
	if e.Swap = v.Rename(swap); swap == "" {
		return nil
	}
	if request.Task != r.Task {
		e.Task = v.Rename(request.Task)
	}
	if e.Swapped, err = e.Plan.Under(e.Task).Sequences(e.Swap); err != nil {
		return err
	}
	if r.Later != nil {
		e.Swapped = only(e.Swapped, request.Has)
	}
	if o.Filter {
		e.Swapped, err = c.madeWrong(e.Swapped, r, swap)
	}
	return err
}

func (c *Corpus) swappable(r *row) bool { return c.reader.hasTask(r.Episode) && !r.unknown }

// SwapColumn is a column in which each row has a swap of its own, or a list of them.
func SwapColumn(key, name string) Column {
	return Column{key, name, func(e *data.Episode, name string) error {
		if _, err := read.Texts(e.Column(name)); err != nil {
			return badCell(e, name, "a task to swap in, or a list of them, as text")
		}
		return nil
	}}
}

// GivenSwaps lists the swaps in a row's [SwapColumn], less those that mean the same as its task.
func GivenSwaps(e *data.Episode, column string, meanings perturb.Meanings) []string {
	swaps, _ := read.Texts(e.Column(column)) // reading has checked it
	return meanings.Others(e.Task, swaps)
}

func (c *Corpus) given(r *row) []string {
	swaps := GivenSwaps(r.Episode, c.options.Swaps.Column, c.swapper.Meanings)
	if c.options.Swaps.Filter {
		replay, _ := c.options.Expert.Replay(r.Episode) // checkGames has replayed it once
		swaps = slices.DeleteFunc(swaps, func(swap string) bool { return !replay.Understands(swap) })
	}
	return swaps
}

// prepareSwaps makes the swapper, counts the rows that will train plainly, and refuses a regulariser that would do nothing.
func (c *Corpus) prepareSwaps(ctx context.Context, held []*data.Episode) error {
	o := c.options.Swaps
	if !o.On() && c.options.Augmentation.Relabel+c.options.Augmentation.Chain == 0 {
		return nil
	}
	tasked := slices.DeleteFunc(slices.Clone(c.rows), func(r *row) bool { return !c.swappable(r) })
	c.swapper = perturb.NewSwapper(Tasks(episodesOf(tasked)),
		perturb.Options{Neighbours: o.Neighbours, Seed: c.options.Seed, Meanings: c.reader.Meanings(episodesOf(tasked))})
	if !o.On() {
		return nil
	}
	if err := c.countUntasked(len(tasked)); err != nil {
		return err
	}
	n := (*notices)(&c.notices)
	var unswapped count
	switch {
	case o.Column != "":
		unswapped = tally(tasked, func(r *row) int { return oneIf(len(c.given(r)) == 0) })
		n.add(unswapped, "training plainly on {rows} whose swap_column is empty, or means the same as the task")
		if leaks := c.leaks(tasked, held); leaks.rows > 0 && !c.reader.Format1 {
			return fmt.Errorf("%s: column %q would show the model a held-out task, as it does in %s; take those swaps out",
				leaks.first, o.Column, ui.Plural(leaks.rows, "row"))
		}
	case o.How == "contrast":
		return c.prepareContrasts(ctx, tasked)
	case o.How != "removed":
		unswapped = tally(tasked, func(r *row) int { return oneIf(c.swapper.Alone(r.Task)) })
		n.add(unswapped, "training plainly on {rows} with no other task to swap in")
	}
	if unswapped.rows == len(tasked) && !c.reader.Format1 {
		return c.nothingToSwap(fmt.Sprintf("no row has another task to swap in for its own, such as %q", ui.Clip(tasked[0].Task, 80)))
	}
	if o.Filter {
		return c.announceFilter(ctx, tasked)
	}
	return nil
}

func (c *Corpus) nothingToSwap(why string) error {
	return fmt.Errorf("%s: task_perturbation has nothing to swap: %s. If that is not the task, say where it is with task.pattern, "+
		"task.column or task.role. To train plainly, set task_perturbation.weight=0", c.reader.Name, why)
}

// countUntasked counts the rows that have no task to swap, and is an error if no other is left.
func (c *Corpus) countUntasked(tasked int) error {
	lacking := func(r *row) bool { return !c.reader.hasTask(r.Episode) }
	guessed := tally(c.rows, func(r *row) int { return oneIf(lacking(r) && r.TaskSource == data.Guessed) })
	switch {
	case tasked == 0 && guessed.rows > 0:
		return fmt.Errorf("%s: task_perturbation needs each episode's task, and heed could only guess that it is what the user asks for. "+
			"task_perturbation.swap=contrast checks that guess against the actions; or add a `task` column, set task.pattern, "+
			"or accept the guess with task.allow_guess: true", c.reader.Name)
	case tasked == 0:
		return c.nothingToSwap("no row has a task that its prompts show")
	}
	n := (*notices)(&c.notices)
	n.add(tally(c.rows, func(r *row) int { return oneIf(lacking(r)) }), "training plainly on {rows} with no task to swap")
	n.add(tally(c.rows, func(r *row) int { return oneIf(r.unknown && !lacking(r)) }),
		"training plainly on {rows} whose task the expert does not understand")
	n.add(guessed, "not swapping the guessed task of {rows}; task.allow_guess: true would")
	return nil
}

// leaks counts the rows whose given swaps include a task that only held-out rows have.
func (c *Corpus) leaks(rows []*row, held []*data.Episode) count {
	unseen := map[string]bool{}
	for _, e := range held {
		unseen[perturb.Key(e.Task)] = true
	}
	for _, r := range rows {
		delete(unseen, perturb.Key(r.Task))
	}
	return tally(rows, func(r *row) int {
		return oneIf(slices.ContainsFunc(c.given(r), func(swap string) bool { return unseen[perturb.Key(swap)] }))
	})
}
