package corpus

import (
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
)

// Example is one row as the model reads it.
type Example struct {
	Where      string // "file: row 12"
	Row        int
	Task, Swap string
	// Swapped is nil, or holds the same steps as True, with the same response tokens, under Swap.
	// A contrast or the counterfactual filter leaves it only the steps whose action Swap makes wrong.
	True, Swapped []*data.Sequence

	Contrast *perturb.Contrast // nil unless Swap is one
	Twin     bool              // it is the row before it under that row's contrast, so the two are best read together

	Changes    []string // what augmentation did to the row
	Relabelled *Example // nil, or the row as it goes on under another task; [Corpus.Batch] lists it after the row
	// Pair is nil, or for CoIN one step's prompt under Task and under Paraphrase. Each has one target, its response's first token.
	Pair       []*data.Sequence
	Paraphrase string

	Episode *data.Episode
	Plan    *render.Plan
}

// WithRelabelled lists the example and, if it has one, its relabelled continuation.
func (e Example) WithRelabelled() []Example {
	if e.Relabelled == nil {
		return []Example{e}
	}
	return []Example{e, *e.Relabelled}
}

// Episodes lists the rows that the examples were made of.
func Episodes(examples []Example) []*data.Episode {
	episodes := make([]*data.Episode, len(examples))
	for i, e := range examples {
		episodes[i] = e.Episode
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

// only returns the sequences with just the steps to keep, less those that have none.
func only(sequences []*data.Sequence, keep func(index int) bool) (kept []*data.Sequence) {
	for _, s := range sequences {
		if s = s.Only(func(step data.Step) bool { return keep(step.Index) }); s != nil {
			kept = append(kept, s)
		}
	}
	return kept
}

func countSteps(sequences []*data.Sequence) (n int) {
	for _, s := range sequences {
		n += len(s.Steps)
	}
	return n
}
