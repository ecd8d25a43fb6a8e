package corpus

import (
	"context"

	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/stats"
)

// StepsPerEpoch is how many updates go through the rows once. The last of them may be short.
func (c *Corpus) StepsPerEpoch() int {
	return (len(c.rows) + c.options.UpdateSize - 1) / c.options.UpdateSize
}

// Batch returns the rows of an update, counted from 0 over the whole run.
func (c *Corpus) Batch(step int) ([]Example, error) { return c.batch(step, c.example) }

// SwapsAreSlow reports whether finding every row's swap takes far longer than reading the rows: each is a search among many tasks.
func (c *Corpus) SwapsAreSlow() bool {
	const fewTasks = 500
	o := c.options.Swaps
	return o.How == "contrast" || o.How == "nearest" && o.Column == "" && c.swapper.Len() > fewTasks
}

// PlainBatch is [Corpus.Batch] without swaps.
func (c *Corpus) PlainBatch(step int) ([]Example, error) {
	return c.batch(step, func(r *row, epoch int) (Example, error) {
		e, _, err := c.augmented(r, epoch)
		return e, err
	})
}

func (c *Corpus) batch(step int, example func(r *row, epoch int) (Example, error)) ([]Example, error) {
	size := c.options.UpdateSize
	epoch, start := step/c.StepsPerEpoch(), step%c.StepsPerEpoch()*size
	rows := c.shuffled(epoch)[start:min(start+size, len(c.rows))]
	examples, err := parallel.Map(context.Background(), rows, func(r *row) (Example, error) { return example(r, epoch) })
	var batch []Example
	for _, e := range examples {
		batch = append(batch, e.WithRelabelled()...)
	}
	return batch, err
}

func (c *Corpus) shuffled(epoch int) []*row {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.order == nil || c.epoch != epoch {
		c.epoch, c.order = epoch, stats.Shuffle(c.rows, func(r *row) uint64 { return c.draw("order", r, epoch) })
	}
	return c.order
}

func (c *Corpus) draw(purpose string, r *row, epoch int) uint64 {
	return stats.Draw(purpose, c.options.Seed, epoch, r.Row)
}

// Example returns training row i of Counts().Training, in the order of the data set, as the first epoch has it.
func (c *Corpus) Example(i int) (Example, error) { return c.example(c.rows[i], 0) }

func (c *Corpus) example(r *row, epoch int) (Example, error) {
	e, v, err := c.augmented(r, epoch)
	if err == nil && c.options.Swaps.On() && v.Episode != nil {
		err = c.swap(&e, r, v, epoch)
	}
	return e, err
}

// taught is the row with every token that training has a loss on.
func (c *Corpus) taught(r *row) (Example, error) {
	if c.options.Observations {
		return r.exampleOf(r.plan.WithObservations())
	}
	return c.trained(r)
}

// trained is the row with the tokens that the job's NLL is on.
func (c *Corpus) trained(r *row) (Example, error) {
	if c.options.EveryTurn {
		return r.exampleOf(r.plan.Everything())
	}
	return r.exampleOf(r.plan.Trained())
}

// Validation returns the validation split in the order of its files, with no swaps. It is empty unless the job validates.
func (c *Corpus) Validation() ([]Example, error) {
	return parallel.Map(context.Background(), c.validation, c.trained)
}
