package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/augment"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// AugmentOptions says how training rows are changed.
type AugmentOptions struct {
	augment.Shares
	Table    string // the path of a table of paraphrases; "": the expert's own
	Pairs    bool   // each example gets CoIN's pair of prompts
	MaxSteps int    // of a game that the expert finishes
}

// augmented is a row's example in an epoch, before it gets a swap. The variant has no episode if it is to get none.
func (c *Corpus) augmented(r *row, epoch int) (e Example, v augment.Variant, err error) {
	a := c.augmenter
	if a == nil || !c.reader.hasTask(r.Episode) {
		e, err = c.taught(r)
		return e, augment.Variant{Episode: r.Episode}, err
	}
	if a.GivesNewVerb(r.Episode, epoch) { // nothing else applies to such a row, since its task is in no game and no table
		if toured, err := c.reader.replan(a.WithNewVerb(r.Episode, epoch)); err != nil {
			return e, v, err
		} else if toured != nil {
			e, err = c.taught(toured)
			e.Changes = []string{"given a new verb"}
			return e, v, err
		}
	}
	if a.Chains(r.Episode, epoch) { // it gets no swap, since no one task stands in for two
		if chained, err := c.reader.replan(a.Chained(r.Episode, epoch)); err != nil {
			return e, v, err
		} else if chained != nil {
			e, _, err = c.varied(chained, epoch)
			e.Changes = append([]string{"given a second task"}, e.Changes...)
			return e, v, err
		}
	}
	if e, v, err = c.varied(r, epoch); err != nil {
		return e, v, err
	}
	if c.options.Augmentation.Pairs {
		if err := c.pair(&e, a.Positive(r.Episode, v, epoch), c.draw("contrasted step", r, epoch)); err != nil {
			return e, v, err
		}
	}
	if !a.Relabels(r.Episode, epoch) {
		return e, v, nil
	}
	continued, err := c.reader.replan(a.Relabelled(r.Episode, epoch))
	if continued == nil {
		return e, v, err
	}
	extra, _, err := c.varied(continued, epoch)
	extra.Changes, e.Relabelled = append([]string{"relabelled"}, extra.Changes...), &extra
	return e, v, err
}

// varied rewords and renames a row, as far as it is chosen for those. One that would then no longer fit stays as it is.
func (c *Corpus) varied(r *row, epoch int) (Example, augment.Variant, error) {
	v := c.augmenter.Vary(r.Episode, epoch)
	if v.Changes != nil {
		changed, err := c.reader.replan(v.Episode, nil)
		switch {
		case err != nil:
			return Example{}, v, err
		case changed == nil:
			v = augment.Variant{Episode: r.Episode}
		default:
			r = changed
		}
	}
	e, err := c.taught(r)
	e.Changes = v.Changes
	return e, v, err
}

// pair gives the example the prompt of one of its steps, under its task and under another wording.
func (c *Corpus) pair(e *Example, wording string, number uint64) error {
	if wording == "" {
		return nil
	}
	reworded, err := e.Plan.Sequences(wording)
	var steps []int
	for _, s := range reworded {
		for i, step := range s.Steps {
			if slices.Contains(s.Regions(i), data.Task) {
				steps = append(steps, step.Index)
			}
		}
	}
	if steps == nil {
		return err
	}
	index := stats.Pick(steps, number)
	e.Paraphrase, e.Pair = wording, only(slices.Concat(e.True, reworded), func(step int) bool { return step == index })
	for _, s := range e.Pair {
		s.Steps[0].Trained.End = s.Steps[0].Trained.Start + 1
	}
	return nil
}

// prepareAugmentation counts the rows that each change can't be made to, and refuses one that would do nothing.
func (c *Corpus) prepareAugmentation(ctx context.Context, held []*data.Episode) (err error) {
	o, name := c.options.Augmentation, c.reader.Name
	if o.Shares == (augment.Shares{}) && !o.Pairs {
		return nil
	}
	options := augment.Options{Shares: o.Shares, Seed: c.options.Seed, Expert: c.options.Expert, Swapper: c.swapper, MaxSteps: o.MaxSteps}
	if o.Table != "" {
		if options.Table, err = augment.ReadWordings(o.Table); err != nil {
			return fmt.Errorf("augmentation.paraphrase_table: %w", err)
		}
		c.fingerprint = combine(c.fingerprint, fmt.Sprintf("%q", options.Table))
	}
	a := augment.New(options, episodesOf(spread(c.rows, sampledRows)), held)
	c.augmenter = a

	n := (*notices)(&c.notices)
	if o.Paraphrase > 0 || o.Pairs {
		lacking := tally(c.rows, func(r *row) int { return oneIf(!c.reader.hasTask(r.Episode) || len(a.Paraphrases(r.Episode)) == 0) })
		if lacking.rows == len(c.rows) {
			return fmt.Errorf("%s: no training row's task, such as %q, has a paraphrase; "+
				"name a table that has them in augmentation.paraphrase_table", name, c.rows[0].Task)
		}
		n.add(lacking, "there is no paraphrase for the task of {rows}")
	}
	if o.Rename > 0 {
		lacking := tally(c.rows, func(r *row) int { return oneIf(!c.reader.hasTask(r.Episode) || augment.Object(r.Episode) == "") })
		if lacking.rows == len(c.rows) {
			return fmt.Errorf("%s: augmentation.rename has nothing to rename: in no training row does an action name a word of the task", name)
		}
		n.add(lacking, "not renaming {rows} in which no action names a word of the task")
	}
	needs := fmt.Sprintf("tasks worded as their games word them, responses that are bare commands, "+
		"and another training task that the expert can finish in the same room within env.max_steps %d", o.MaxSteps)
	if o.Relabel > 0 {
		err = c.tryOnSample(ctx, a.Relabelled, "the expert can relabel", "augmentation.relabel can relabel", needs)
	}
	if o.Chain > 0 && err == nil {
		err = c.tryOnSample(ctx, a.Chained, "a second task fits", "augmentation.chain fits", needs)
	}
	if o.NewVerb > 0 && err == nil {
		err = c.tryOnSample(ctx, a.WithNewVerb, "a new verb fits", "augmentation.new_verb fits",
			"ALFWorld's episodes that heat, clean or cool, "+
				"with tasks worded as their games word them and responses that are bare commands; remove it")
	}
	return err
}

// tryOnSample says how many rows a change can be made to, which takes playing them. None is an error that says what it needs.
func (c *Corpus) tryOnSample(ctx context.Context, change func(*data.Episode, int) (*data.Episode, error), some, none, needs string) error {
	tried, err := parallel.Map(ctx, spread(c.rows, sampledRows), func(r *row) (*row, error) {
		if !c.reader.hasTask(r.Episode) {
			return nil, nil
		}
		return c.reader.replan(change(r.Episode, 0))
	})
	if err != nil {
		return err
	}
	sampled := ui.Plural(len(tried), "row")
	if tried = slices.DeleteFunc(tried, func(r *row) bool { return r == nil }); len(tried) == 0 {
		return fmt.Errorf("%s: %s none of a sample of %s: it needs %s", c.reader.Name, none, sampled, needs)
	}
	c.notices = append(c.notices, fmt.Sprintf("%s %d of a sample of %s", some, len(tried), sampled))
	return nil
}
