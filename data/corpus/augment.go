package corpus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/stats"
)

// An augmenter changes training rows, as docs/arms.md describes. What it does to one depends on the seed and the epoch alone.
type augmenter struct {
	corpus     *Corpus
	job        *configs.Job
	renderer   *render.Renderer
	table      wordings       // nil: ALFWorld's own
	names      names          // to rename to
	tasks      *perturb.Index // to relabel with: the training rows' own, so that none is held out
	appliances []string       // in the order in which a new verb is tried
}

// A variant is a row as one epoch trains it.
type variant struct {
	*row
	names   map[string]string // old -> new
	changes []string
}

func (v variant) rename(text string) string { return perturb.RenameAll(text, v.names) }

// fits reports whether another wording of a task has each new name that the task gets. One that says "disc" for "cd" would not.
func (v variant) fits(task, wording string) bool {
	task, wording = v.rename(task), v.rename(wording)
	for _, name := range v.names {
		if perturb.Names(task, name) && !perturb.Names(wording, name) {
			return false
		}
	}
	return true
}

// prepareAugmentation counts the rows that each change can't be made to, and refuses one that would do nothing.
func (c *Corpus) prepareAugmentation(ctx context.Context, l *loader, held []*data.Episode) (err error) {
	job, shares := l.job, l.job.Augmentation
	if shares.Paraphrase+shares.Rename+shares.Relabel+shares.NewVerb+job.CoINWeight == 0 {
		return nil
	}
	a := &augmenter{corpus: c, job: job, renderer: l.renderer}
	c.augmenter = a
	if path := job.Augmentation.Table; path != "" {
		if a.table, err = readWordings(path); err != nil {
			return fmt.Errorf("augmentation.paraphrase_table: %w", err)
		}
		c.fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s%q", c.fingerprint, a.table)))
	}

	var n notices
	if shares.Paraphrase > 0 || job.CoINWeight > 0 {
		lacking := tally(c.rows, func(r *row) int { return oneIf(len(a.paraphrases(r)) == 0) })
		if lacking.rows == len(c.rows) {
			return fmt.Errorf("%s: no training row's task, such as %q, has a paraphrase; name a table that has them in augmentation.paraphrase_table", job.Dataset, c.rows[0].Task)
		}
		n.add(lacking, "there is no paraphrase for the task of {rows}")
	}
	if shares.Rename+shares.NewVerb > 0 {
		a.names = namesAvoiding(held)
	}
	if shares.Rename > 0 {
		lacking := tally(c.rows, func(r *row) int { return oneIf(a.object(r) == "") })
		if lacking.rows == len(c.rows) {
			return fmt.Errorf("%s: augmentation.rename has nothing to rename: in no training row does an action name a word of the task", job.Dataset)
		}
		n.add(lacking, "not renaming {rows} in which no action names a word of the task")
	}
	if c.notices = append(c.notices, n...); shares.Relabel > 0 {
		err = a.prepareRelabelling(ctx)
	}
	if shares.NewVerb > 0 && err == nil {
		err = a.prepareNewVerbs(ctx)
	}
	return err
}

func (a *augmenter) draw(purpose string, r *row, epoch int) uint64 {
	return stats.Draw(purpose, a.corpus.seed, epoch, r.Row)
}

// chosen reports whether the row is among that share of all, in an epoch.
func (a *augmenter) chosen(purpose string, share float64, r *row, epoch int) bool {
	return float64(a.draw(purpose, r, epoch)>>11)/(1<<53) < share
}

func (a *augmenter) paraphrases(r *row) []string {
	switch {
	case !r.hasTask(a.job):
		return nil
	case a.table == nil:
		return alfworld.Rewordings(r.Task)
	}
	return a.table.of(r.Episode)
}

func (a *augmenter) example(r *row, epoch int) (e Example, v variant, err error) {
	if e, v, err = a.varied(r, epoch); err != nil {
		return e, v, err
	}
	if a.job.CoINWeight > 0 {
		if err := a.pair(&e, r, v, epoch); err != nil {
			return e, v, err
		}
	}
	if !a.chosen("relabel", a.job.Augmentation.Relabel, r, epoch) {
		return e, v, nil
	}
	continued, err := a.relabel(r, epoch)
	if continued == nil {
		return e, v, err
	}
	extra, _, err := a.varied(continued, epoch)
	extra.Changes, e.Relabelled = append([]string{"relabelled"}, extra.Changes...), &extra
	return e, v, err
}

// varied rewords and renames a row, as far as it is chosen for those. One that would then no longer fit stays as it is.
func (a *augmenter) varied(r *row, epoch int) (_ Example, v variant, err error) {
	episode := r.Episode
	if a.chosen("paraphrase", a.job.Augmentation.Paraphrase, r, epoch) {
		if wording := pick(a.paraphrases(r), a.draw("wording", r, epoch)); wording != "" {
			episode, v.changes = episode.Retasked(wording), append(v.changes, "paraphrased")
		}
	}
	if a.chosen("rename", a.job.Augmentation.Rename, r, epoch) {
		if v.names = a.newNames(r, episode.Text(), epoch); len(v.names) > 0 && v.fits(r.Task, episode.Task) {
			episode, v.changes = episode.Rewritten(v.rename), append(v.changes, "renamed")
		} else {
			v.names = nil
		}
	}
	if v.changes != nil {
		if v.row, err = a.plan(episode); err != nil {
			return Example{}, v, err
		}
	}
	if v.row == nil {
		v = variant{row: r}
	}
	e, err := a.corpus.taught(v.row)
	e.Changes = v.changes
	return e, v, err
}

// plan returns nil for an episode of which no step fits.
func (a *augmenter) plan(e *data.Episode) (*row, error) {
	plan, err := a.renderer.Plan(e)
	if err != nil || plan.Windows == 0 {
		return nil, err
	}
	return &row{Episode: e, plan: plan}, nil
}

// pair gives the example the prompt of one of its steps, under its task and under another wording.
func (a *augmenter) pair(e *Example, r *row, v variant, epoch int) error {
	var others []string
	for _, wording := range a.paraphrases(r) {
		if renamed := v.rename(wording); renamed != v.Task && v.fits(r.Task, wording) {
			others = append(others, renamed)
		}
	}
	if e.Paraphrase = pick(others, a.draw("positive", r, epoch)); e.Paraphrase == "" {
		return nil
	}
	reworded, err := v.plan.Sequences(e.Paraphrase)
	if err != nil {
		return err
	}
	var steps []int
	for _, s := range reworded {
		for i, step := range s.Steps {
			if slices.Contains(s.Regions(i), data.Task) {
				steps = append(steps, step.Index)
			}
		}
	}
	if steps == nil {
		e.Paraphrase = ""
		return nil
	}
	index := pick(steps, a.draw("contrasted step", r, epoch))
	for _, s := range slices.Concat(e.True, reworded) {
		if s = s.Only(func(step data.Step) bool { return step.Index == index }); s != nil {
			s.Steps[0].Trained.End = s.Steps[0].Trained.Start + 1
			e.Pair = append(e.Pair, s)
		}
	}
	return nil
}
