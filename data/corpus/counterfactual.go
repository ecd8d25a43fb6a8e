package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/ui"
)

// sampledRows is how many rows are tried before training, to say how much a setting will do.
const sampledRows = 64

// NeedsExpert names the key of the job for which each training row must be replayed in its game, or is "".
func (o Options) NeedsExpert() string {
	switch {
	case o.Swaps.On() && o.Swaps.Filter:
		return "task_perturbation.counterfactual"
	case o.Augmentation.Relabel > 0:
		return "augmentation.relabel"
	case o.Augmentation.Chain > 0:
		return "augmentation.chain"
	case o.Augmentation.NewVerb > 0:
		return "augmentation.new_verb"
	}
	return ""
}

// checkGames readies the expert, if the job needs it: every training row must have been played in the game that it
// names. For the counterfactual filter, it marks the rows whose task the expert does not understand.
func (c *Corpus) checkGames(ctx context.Context) error {
	key, expert, name := c.options.NeedsExpert(), c.options.Expert, c.reader.Name
	if key == "" {
		return nil
	}
	if err := expert.Fetch(ctx, append(Episodes(c.probe.Examples), episodesOf(c.rows)...)); err != nil {
		return fmt.Errorf("%s needs the games that %s names: %w", key, name, err)
	}
	if c.reader.generates(name) { // these were played a moment ago
		return nil
	}
	_, err := parallel.Map(ctx, c.rows, func(r *row) (any, error) {
		replay, err := expert.Replay(r.Episode)
		if err != nil {
			return nil, err
		}
		r.unknown = c.options.Swaps.On() && c.options.Swaps.Filter && !replay.Understands(r.Task)
		_, err = replay.Verify(ctx)
		return nil, err
	})
	if err == nil && !slices.ContainsFunc(c.rows, func(r *row) bool { return !r.unknown }) {
		return fmt.Errorf("%s: task_perturbation.counterfactual has nothing to filter: the expert understands no row's task, such as %q; "+
			"tasks must be worded as their games word them", name, c.rows[0].Task)
	}
	return err
}

// madeWrong is the counterfactual filter: it keeps the steps whose action the expert finds wrong under the swap.
func (c *Corpus) madeWrong(swapped []*data.Sequence, r *row, swap string) ([]*data.Sequence, error) {
	replay, err := c.options.Expert.Replay(r.Episode)
	if err != nil {
		return nil, err
	}
	wrong, err := replay.MadeWrong(swap)
	return only(swapped, func(step int) bool { return slices.Contains(wrong, step) }), err
}

// announceFilter says how much of the regulariser the filter leaves, and refuses it if that is nothing, as on a weak player's episodes.
func (c *Corpus) announceFilter(ctx context.Context, tasked []*row) error {
	if column := c.options.Swaps.Column; column != "" {
		dropped := tally(tasked, func(r *row) int { return len(GivenSwaps(r.Episode, column, c.swapper.Meanings)) - len(c.given(r)) })
		(*notices)(&c.notices).add(dropped, "ignoring "+ui.Plural(dropped.total, "swap")+" of {rows} that the expert does not understand")
	}
	examples, err := parallel.Map(ctx, spread(c.rows, sampledRows), func(r *row) (Example, error) { return c.example(r, 0) })
	if err != nil {
		return err
	}
	var steps, kept int
	for _, e := range examples {
		steps, kept = steps+countSteps(e.True), kept+countSteps(e.Swapped)
	}
	notice := fmt.Sprintf("the counterfactual filter keeps the hinge at %d of %d steps, in a sample of %s", kept, steps,
		ui.Plural(len(examples), "row"))
	if kept == 0 && !c.reader.Format1 {
		return fmt.Errorf("%s: %s, so this would be plain training. Only an action that the expert finds right, and the swap makes wrong, "+
			"has a hinge; set task_perturbation.counterfactual=false, or train on a better player's episodes", c.reader.Name, notice)
	}
	c.notices = append(c.notices, notice)
	return nil
}
