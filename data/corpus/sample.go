package corpus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/stats"
)

// A Sample is rows that a model is measured on. They have no swaps, and are the same for every seed.
type Sample struct {
	Examples, HeldOut []Example
	// Source and HeldOutSource are all the rows that those stand for, among which the probes look for other tasks.
	Source, HeldOutSource []*data.Episode
	Meanings              perturb.Meanings // of their tasks
	Notices               []string

	digest string
}

// Fingerprint identifies the text of the examples, whichever model reads them.
func (s *Sample) Fingerprint() string {
	hash := sha256.New()
	for _, e := range s.Examples {
		fmt.Fprintf(hash, "%q", e.Episode.Text())
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

// Fewer returns up to n of the examples: those that a sample of n would have had.
func (s *Sample) Fewer(n int) []Example {
	drawn := stats.Shuffle(s.Examples, func(e Example) uint64 { return sampleRank(e.Episode) })[:min(n, len(s.Examples))]
	slices.SortFunc(drawn, func(a, b Example) int { return a.Row - b.Row })
	return drawn
}

// Sample reads a data set to measure on, which must have the given columns: all its rows or, unless n is 0, a fixed sample of n.
func (r *Reader) Sample(ctx context.Context, name string, n int, required ...Column) (*Sample, error) {
	set, err := r.readOther(ctx, name, use{columns: required})
	if err != nil {
		return nil, err
	}
	examples, tried, err := r.draw(ctx, set.Episodes, cmp.Or(n, len(set.Episodes)))
	if err != nil {
		return nil, err
	}
	if len(examples) == 0 {
		return nil, r.nothingLeft(name, tried)
	}
	s := &Sample{Examples: examples, Source: set.Episodes, Meanings: r.Meanings(set.Episodes), Notices: set.notices, digest: set.Digest}
	if len(tried) < len(set.Episodes) {
		s.Notices = append(s.Notices, fmt.Sprintf("measuring a fixed sample of %d of the %d rows", len(examples), len(set.Episodes)))
	}
	s.Notices = slices.Concat(s.Notices, r.notices(tried), r.taskNotices(usable(tried)))
	return s, nil
}

// sampleRank orders rows for sampling. It ignores the seed, so that all runs on a data set measure the same rows.
func sampleRank(e *data.Episode) uint64 { return stats.Draw("probe", 0, 0, e.Row) }

// draw returns up to n usable episodes, and every row that it planned to find them.
func (r *Reader) draw(ctx context.Context, episodes []*data.Episode, n int) (examples []Example, tried []*row, err error) {
	queue := stats.Shuffle(episodes, sampleRank)
	for found := 0; found < n && len(queue) > 0; {
		next := queue[:min(n-found, len(queue))]
		rows, err := r.plan(ctx, next)
		if err != nil {
			return nil, nil, err
		}
		tried, queue, found = append(tried, rows...), queue[len(next):], found+len(usable(rows))
	}
	examples, err = parallel.Map(ctx, usable(inRowOrder(tried)), (*row).example)
	return examples, tried, err
}

// inRowOrder sorts rows in place.
func inRowOrder(rows []*row) []*row {
	slices.SortFunc(rows, func(a, b *row) int { return a.Row - b.Row })
	return rows
}

// ProbeOptions says which rows each checkpoint is probed on.
type ProbeOptions struct {
	Episodes int      // 0: none
	Dataset  string   // "": the validation split if there is one, or else rows set aside from training
	Columns  []Column // that those rows must have
}

// chooseProbeRows reads the probe's rows or takes them from the job's own, and samples the held-out rows.
func (c *Corpus) chooseProbeRows(ctx context.Context, held []*data.Episode) (err error) {
	o := c.options.Probe
	switch {
	case o.Dataset != "": // a file alone decides its cases, so that `heed probe` makes the same ones for any model
		if c.probe, err = c.reader.Sample(ctx, o.Dataset, o.Episodes, o.Columns...); err != nil {
			return fmt.Errorf("probe.dataset: %w", err)
		}
		c.fingerprint = combine(c.fingerprint, c.probe.digest)
		c.noticeAbout("probe.dataset", c.probe.Notices)
	case c.probesValidation():
		c.probe.Examples, _, err = c.reader.draw(ctx, episodesOf(c.validation), o.Episodes)
	default:
		err = c.setAside(ctx, o.Episodes)
	}
	if err != nil {
		return err
	}
	if o.Dataset == "" {
		c.probe.Source, c.probe.HeldOutSource = episodesOf(c.rows), held
		c.probe.Meanings = c.reader.Meanings(slices.Concat(c.probe.Source, held, Episodes(c.probe.Examples)))
	}
	var tried []*row
	c.probe.HeldOut, tried, err = c.reader.draw(ctx, held, o.Episodes)
	c.noticeAbout("held-out probe", c.reader.notices(tried))
	return err
}

func (c *Corpus) probesValidation() bool { return c.reader.Validates && !c.reader.Format1 }

func (c *Corpus) setAside(ctx context.Context, episodes int) (err error) {
	n := min(episodes, len(c.rows)/10)
	if n == 0 {
		c.notices = append(c.notices, fmt.Sprintf("there is no probe set: it may take a tenth of the training rows, "+
			"and %d are too few to spare one; "+
			"name a file in probe.dataset to measure attention", len(c.rows)))
		return nil
	}
	c.notices = append(c.notices, fmt.Sprintf("training on %d of %d rows: %d are set aside to probe each checkpoint on. "+
		"To train on all, name other rows in probe.dataset, or set probe.episodes=0", len(c.rows)-n, len(c.rows), n))
	rows := stats.Shuffle(c.rows, func(r *row) uint64 { return sampleRank(r.Episode) })
	aside := inRowOrder(rows[:n])
	c.rows, c.counts.SetAside = inRowOrder(rows[n:]), n
	c.probe.Examples, err = parallel.Map(ctx, aside, (*row).example)
	return err
}
