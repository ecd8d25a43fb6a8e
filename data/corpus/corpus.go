// Package corpus turns a job into what is trained on and what is measured, for `heed sft`, `probe` and `inspect`.
//
// [Load] reads and checks every row before training starts, holds rows out, sets the probe set aside and
// counts whatever is skipped, split or guessed. It keeps episodes as text, most of a large data set's in a temporary file. [Corpus.Batch] tokenises a
// step's rows on demand, and depends only on the data, the seed and the step, so resuming needs no replay.
//
// Rows may name the games that they were played in. The games' expert then says which steps a swap makes
// wrong, for the counterfactual filter and for the replaced-task probe.
//
// The cases of the probes are made here, once, as tokens; package evaluate puts them to a model.
package corpus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/stats"
)

// Example is one row as the model reads it.
type Example struct {
	Where      string // "file: row 12"
	Row        int
	Task, Swap string
	// Swapped is nil, or holds the same steps as True, with the same response tokens, under Swap.
	// The counterfactual filter leaves it only the steps whose action Swap makes wrong.
	True, Swapped []*data.Sequence

	Changes    []string // what augmentation did to the row
	Relabelled *Example // nil, or the row as the expert finishes it under another task; [Corpus.Batch] lists it after the row
	// Pair is nil, or for CoIN one step's prompt under Task and under Paraphrase. Each has one target, its response's first token.
	Pair       []*data.Sequence
	Paraphrase string

	episode *data.Episode
	plan    *render.Plan
}

// WithRelabelled lists the example and, if it has one, its relabelled continuation.
func (e Example) WithRelabelled() []Example {
	if e.Relabelled == nil {
		return []Example{e}
	}
	return []Example{e, *e.Relabelled}
}

func episodesOf(examples []Example) []*data.Episode {
	episodes := make([]*data.Episode, len(examples))
	for i, e := range examples {
		episodes[i] = e.episode
	}
	return episodes
}

// Sequences lists the examples' sequences under their true tasks.
func Sequences(examples []Example) []*data.Sequence {
	var sequences []*data.Sequence
	for _, e := range examples {
		sequences = append(sequences, e.True...)
	}
	return sequences
}

// Counts says where a data set's rows went. Rows is the sum of Training, HeldOut, SetAside and Skipped.
type Counts struct {
	Rows, Training, HeldOut int
	SetAside                int // for the probe set
	Skipped                 int // bad, with no step to train, or with none that fits

	Split, Windows int // training rows with more than one window, and their windows
	Shortened      int // observations in training rows
	DroppedSteps   int
}

// Corpus is a job's data. It is safe for concurrent use.
type Corpus struct {
	rows        []*row // for training, in the order of the data set
	validation  []*row
	everything  bool // the loss is on more than the responses
	observed    bool // observations have a loss of their own
	swaps       *swapper
	augmenter   *augmenter // nil if no row is changed or paired
	games       *library
	filter      bool // the counterfactual filter is on
	probe       ProbeSet
	seed        uint64
	batch       int
	counts      Counts
	notices     []string
	fingerprint string

	mu    sync.Mutex
	epoch int
	order []*row // in that epoch
}

// Load prepares a job's data for a model that reads contextLength tokens.
func Load(ctx context.Context, job *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*Corpus, error) {
	l, err := newLoader(job, tok, contextLength)
	if err != nil {
		return nil, err
	}
	columns := []setting{{"holdout.column", job.Holdout.Column}}
	if p := job.Perturbation; p.Weight > 0 {
		columns = append(columns, setting{"task_perturbation.swap_column", p.SwapColumn}, setting{"task_perturbation.same_column", p.SameColumn})
	}
	filter := job.Perturbation.Weight > 0 && job.Perturbation.Counterfactual
	var needsExpert string
	if filter {
		needsExpert = "task_perturbation.counterfactual"
	} else if job.Augmentation.Relabel > 0 {
		needsExpert = "augmentation.relabel"
	} else if job.Augmentation.NewVerb > 0 {
		needsExpert = "augmentation.new_verb"
	}
	if needsExpert != "" {
		columns = append(columns, setting{needsExpert, gameColumn})
	}
	if job.Probe.Dataset == "" {
		columns = append(columns, probeColumns(job)...)
	}
	set, err := l.readSplit(ctx, Training, columns...)
	if err != nil {
		return nil, err
	}
	kept, held, err := holdOut(set.Episodes, job.Holdout.Column, job.Holdout.Values)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", job.Dataset, err)
	}
	all, err := l.plan(ctx, kept)
	if err != nil {
		return nil, err
	}
	c := &Corpus{rows: usable(all), seed: uint64(job.Seed), batch: job.UpdateSize(), fingerprint: set.Digest}
	c.games, c.filter, c.everything = &library{source: job.Env.Games}, filter, job.TrainsEveryTurn()
	c.observed = job.ObservationWeight > 0
	if len(c.rows) == 0 {
		return nil, l.nothingLeft(job.Dataset, all)
	}
	c.counts = Counts{Rows: set.Rows, HeldOut: len(held), Skipped: set.Rows - len(held) - len(c.rows)}
	c.notices = append(set.notices, l.notices(all)...)
	if job.Validates() {
		if err := c.loadValidation(ctx, l); err != nil {
			return nil, err
		}
	}
	c.probe = ProbeSet{Tokenizer: tok, Renderer: l.renderer}
	m := caseMaker{loader: l, games: c.games, strict: needsExpert != ""}
	if job.Probe.Dataset == "" { // a file alone decides its cases, so that `heed probe` makes the same ones for any model
		m.heldOut = tasksOf(held)
	}
	if job.Probe.Episodes > 0 {
		if m.tasks, err = c.chooseProbes(ctx, l, held); err != nil {
			return nil, err
		}
	}
	if needsExpert != "" {
		if err := c.checkGames(ctx, needsExpert, job.Dataset); err != nil {
			return nil, err
		}
	}
	if job.Perturbation.Weight > 0 {
		if err := c.prepareSwaps(job, held); err != nil {
			return nil, err
		}
	}
	if err := c.prepareAugmentation(ctx, l, held); err != nil {
		return nil, err
	}
	if c.probe.Probes, err = m.probes(ctx, c.probe.Examples); err != nil {
		return nil, err
	}
	c.notices = append(c.notices, m.notes...)
	c.count(all)
	return c, c.checkObservations(job.Dataset)
}

// checkObservations refuses a loss on observations where it would have no token.
func (c *Corpus) checkObservations(dataset string) error {
	if !c.observed {
		return nil
	}
	for _, r := range c.rows {
		sequences, err := r.plan.WithObservations()
		if err != nil || slices.ContainsFunc(sequences, func(s *data.Sequence) bool { return len(s.Steps) > len(s.Responses().Steps) }) {
			return err
		}
	}
	return fmt.Errorf("%s: no observation follows a trained response, so observation_weight would do nothing; remove it", dataset)
}

func (c *Corpus) prepareSwaps(job *configs.Job, held []*data.Episode) (err error) {
	var notices []string
	if c.swaps, notices, err = newSwapper(job, c.rows, held); err != nil {
		return err
	}
	if c.notices = append(c.notices, notices...); c.filter {
		c.dropObscureSwaps()
		return c.announceFilter()
	}
	return nil
}

func (c *Corpus) count(all []*row) {
	c.counts.Training = len(c.rows)
	for _, r := range all {
		c.counts.DroppedSteps += r.plan.Dropped
	}
	for _, r := range c.rows {
		c.counts.Shortened += r.plan.Shortened
		if r.plan.Windows > 1 {
			c.counts.Split++
			c.counts.Windows += r.plan.Windows
		}
	}
}

// Counts says where the rows went.
func (c *Corpus) Counts() Counts { return c.counts }

// Notices counts everything that was skipped, split, shortened or guessed, a sentence each.
func (c *Corpus) Notices() []string { return c.notices }

// Fingerprint identifies the content of the data and probe files.
func (c *Corpus) Fingerprint() string { return c.fingerprint }

// Probe returns what each checkpoint is measured on.
func (c *Corpus) Probe() *ProbeSet { return &c.probe }

// StepsPerEpoch is how many updates go through the rows once. The last of them may be short.
func (c *Corpus) StepsPerEpoch() int { return (len(c.rows) + c.batch - 1) / c.batch }

// Batch returns the rows of an update, counted from 0 over the whole run.
func (c *Corpus) Batch(step int) ([]Example, error) {
	epoch, start := step/c.StepsPerEpoch(), step%c.StepsPerEpoch()*c.batch
	rows := c.shuffled(epoch)[start:min(start+c.batch, len(c.rows))]
	examples, err := inParallel(context.Background(), rows, func(r *row) (Example, error) { return c.example(r, epoch) })
	var batch []Example
	for _, e := range examples {
		batch = append(batch, e.WithRelabelled()...)
	}
	return batch, err
}

// Example returns training row i of Counts().Training, in the order of the data set, as the first epoch has it.
func (c *Corpus) Example(i int) (Example, error) { return c.example(c.rows[i], 0) }

func (c *Corpus) example(r *row, epoch int) (e Example, err error) {
	v := variant{row: r}
	if c.augmenter != nil {
		if e, made, err := c.augmenter.newVerbExample(r, epoch); made || err != nil {
			return e, err
		}
		e, v, err = c.augmenter.example(r, epoch)
	} else {
		e, err = c.taught(r)
	}
	if err != nil || c.swaps == nil {
		return e, err
	}
	swap := c.swaps.draw(r, stats.Draw("swap", c.seed, epoch, r.Row))
	switch e.Swap = v.rename(swap); {
	case swap == "":
	case c.filter:
		e.Swapped, err = c.counterfactual(r, v, swap)
	default:
		e.Swapped, err = v.plan.Sequences(e.Swap)
	}
	return e, err
}

// taught is the row with every token that training has a loss on.
func (c *Corpus) taught(r *row) (Example, error) {
	if c.observed {
		return r.exampleOf(r.plan.WithObservations())
	}
	return c.trained(r)
}

func (c *Corpus) shuffled(epoch int) []*row {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.order == nil || c.epoch != epoch {
		c.epoch, c.order = epoch, shuffle(c.rows, func(r *row) uint64 { return stats.Draw("order", c.seed, epoch, r.Row) })
	}
	return c.order
}

// shuffle returns the items in the order of a random number drawn for each.
func shuffle[T any](items []T, number func(T) uint64) []T {
	type drawn struct {
		number uint64
		item   int
	}
	order := make([]drawn, len(items))
	for i, item := range items {
		order[i] = drawn{number(item), i}
	}
	slices.SortFunc(order, func(a, b drawn) int { return cmp.Or(cmp.Compare(a.number, b.number), a.item-b.item) })
	shuffled := make([]T, len(items))
	for i, d := range order {
		shuffled[i] = items[d.item]
	}
	return shuffled
}
