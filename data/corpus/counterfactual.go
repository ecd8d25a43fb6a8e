package corpus

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/play/alfworld"
)

// checkGames readies the expert for the key that needs it: every training row must have been played in the game that it
// names. For the counterfactual filter, it marks the rows whose task the expert does not understand.
func (c *Corpus) checkGames(ctx context.Context, key, dataset string) error {
	episodes := episodesOf(c.probe.Examples)
	for _, r := range c.rows {
		episodes = append(episodes, r.Episode)
	}
	if err := c.games.fetch(ctx, episodes); err != nil {
		return fmt.Errorf("%s needs the games that %s names: %w; "+
			"set env.games to the folder or archive that holds them (it is %s)", key, dataset, err, c.games.where())
	}
	if alfworld.IsHouse(dataset) { // these were played a moment ago
		return nil
	}
	_, err := inParallel(ctx, c.rows, func(r *row) (any, error) {
		g, err := c.games.game(r.Episode)
		if err != nil {
			return nil, err
		}
		_, unknown := g.ParseTask(r.Task)
		r.obscure = c.filter && unknown != nil
		return nil, verify(ctx, r.Episode, g, r.Exchanges(""))
	})
	if err == nil && !slices.ContainsFunc(c.rows, func(r *row) bool { return !r.obscure }) {
		return fmt.Errorf("%s: task_perturbation.counterfactual has nothing to filter: the expert understands no row's task, such as %q; "+
			"tasks must be worded as their games word them", dataset, c.rows[0].Task)
	}
	return err
}

// dropObscureSwaps removes from swap_column the tasks that the expert does not understand, and counts them.
func (c *Corpus) dropObscureSwaps() {
	var n notices
	dropped := tally(c.rows, func(r *row) int {
		given := c.swaps.given[r]
		if len(given) == 0 {
			return 0
		}
		g, _ := c.games.game(r.Episode) // checkGames has loaded it once
		c.swaps.given[r] = slices.DeleteFunc(given, func(swap string) bool {
			_, err := g.ParseTask(swap)
			return err != nil
		})
		return len(given) - len(c.swaps.given[r])
	})
	n.add(dropped, "ignoring "+plural(dropped.total, "swap")+" of {rows} that the expert does not understand")
	c.notices = append(c.notices, n...)
}

// announceFilter says how much of the regulariser the filter leaves, which on a weak player's episodes may be nothing.
func (c *Corpus) announceFilter() error {
	var rows, steps, kept int
	for _, r := range c.sample() {
		e, err := c.example(r, 0)
		if err != nil {
			return err
		}
		rows, steps, kept = rows+1, steps+countSteps(e.True), kept+countSteps(e.Swapped)
	}
	notice := fmt.Sprintf("the counterfactual filter keeps the hinge at %d of %d steps, in a sample of %s", kept, steps, plural(rows, "row"))
	if kept == 0 {
		notice += ", so this is plain training or nearly: only an action that the expert finds right, and the swap makes wrong, has one"
	}
	c.notices = append(c.notices, notice)
	return nil
}

// sample is a few of the training rows, evenly spaced.
func (c *Corpus) sample() (rows []*row) {
	const most = 64
	for i := 0; i < len(c.rows); i += (len(c.rows) + most - 1) / most {
		rows = append(rows, c.rows[i])
	}
	return rows
}

func countSteps(sequences []*data.Sequence) (n int) {
	for _, s := range sequences {
		n += len(s.Steps)
	}
	return n
}

// counterfactual returns the variant's sequences under swap, with only the steps whose action that makes wrong in its row.
func (c *Corpus) counterfactual(r *row, v variant, swap string) ([]*data.Sequence, error) {
	replay, err := c.games.replay(r.Episode)
	if errors.Is(err, alfworld.ErrUnknownTask) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	wrong, err := replay.madeWrong(swap)
	if wrong == nil {
		return nil, err
	}
	all, err := v.plan.Sequences(v.rename(swap))
	var kept []*data.Sequence
	for _, s := range all {
		s = s.Only(func(step data.Step) bool {
			i := step.Index - replay.exchanges[0].Index
			return i >= 0 && wrong[i]
		})
		if s != nil {
			kept = append(kept, s)
		}
	}
	return kept, err
}
