package corpus

import (
	"context"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

// Prompts is a data set whose rows a model is to answer. Any final response is left out of each.
type Prompts struct {
	Episodes, HeldOut []*data.Episode // with their tasks found, and all their columns
	Columns           []string
	Digest            string
	Notices           []string
}

// Prompts reads a split of the job's data set, which must have the given columns. Only the training split has rows held out.
func (r *Reader) Prompts(ctx context.Context, split Split, required ...Column) (*Prompts, error) {
	u := use{required, true}
	if split == Validation {
		set, err := r.readSplit(ctx, split, u)
		if err != nil {
			return nil, err
		}
		return promptsOf(set, set.Episodes, nil), nil
	}
	set, kept, held, err := r.readTraining(ctx, u)
	if err != nil {
		return nil, err
	}
	return promptsOf(set, kept, held), nil
}

// SamplePrompts reads a data set to score a model on: all its rows or, unless n is 0, a fixed sample of n.
func (r *Reader) SamplePrompts(ctx context.Context, name string, n int) (*Prompts, error) {
	set, err := r.readOther(ctx, name, use{prompts: true})
	if err != nil {
		return nil, err
	}
	if 0 < n && n < len(set.Episodes) {
		set.Episodes = stats.Shuffle(set.Episodes, sampleRank)[:n]
	}
	return promptsOf(set, set.Episodes, nil), nil
}

func promptsOf(set *dataset, episodes, held []*data.Episode) *Prompts {
	return &Prompts{Episodes: episodes, HeldOut: held, Columns: set.Columns, Digest: set.Digest, Notices: set.notices}
}
