package job

import (
	"context"
	"iter"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// checkMemory needs only the models' shapes and the data, so it comes before any weights are downloaded.
func (j *Job) checkMemory(ctx context.Context, m models) (err error) {
	config, group := j.Config, j.options.Group
	if first := j.options.First; first != nil {
		j.KeepsCopies = first.KeepsCopies
		return nil
	}
	if j.options.Purpose == ToCheck && mayUseGPU(config) { // whoever checks would go on holding the GPU that the run needs
		return nil
	}
	budget, err := newBudget(ctx, config, j.Shape)
	if budget == nil {
		return err
	}
	budget.divide(group.Neighbours)
	sure := model.Workload{Trained: m.trained, Shards: group.Size, Devices: group.Devices}
	if config.LoRA.On {
		sure.Beside = m.trained
	} else if m.reference == nil && j.needsReference() {
		sure.Beside = j.Shape.FrozenFloats()
	}
	if m.reference != nil && !(config.LoRA.On && m.reference.SharesBase(m.policy)) {
		shape, err := m.reference.Config()
		if err != nil {
			return err
		}
		sure.Beside += shape.FrozenFloats()
	}
	if config.WeightMask != "" {
		sure.Beside += m.trained / group.Size * group.Devices
	}

	most, probeSet := sure, j.ProbeSet
	if j.Corpus != nil {
		sure.Tokens, err = j.largestTree(ctx, budget, sure)
		most.Tokens, probeSet = sure.Tokens, j.ProbeSet
	} else {
		err = j.addRound(ctx, &sure, &most, budget.outline.Capacity())
	}
	if err != nil {
		return err
	}
	addMeasuring(&sure, &most, config, probeSet, j.Suite.Largest())
	j.KeepsCopies = budget.keepsCopies(most)
	return budget.check(sure, most, j.options.Notify)
}

// largestTree is the most tokens that SFT will read at once. Finding that costs as much as reading the data did,
// so it is spared where there is room for far more than any row is likely to have.
func (j *Job) largestTree(ctx context.Context, budget *budget, w model.Workload) (tokens int, err error) {
	steps := min(j.TotalSteps(j.Corpus.StepsPerEpoch()), j.Corpus.StepsPerEpoch())
	if !budget.fits(w) {
		steps = 1 // it is refused whatever its rows are
	} else if w.Tokens = max(4*j.Config.MaxLength, 1<<15); budget.roomy(w) {
		return 0, nil
	}
	for step := 0; step < steps && ctx.Err() == nil; step++ {
		batch, err := j.Corpus.Batch(step)
		if err != nil {
			return 0, err
		}
		for examples := range MicroBatches(j.options.Group, batch, j.Config.BatchSize, budget.outline.Capacity()) {
			var sequences []*data.Sequence
			for _, e := range examples {
				sequences = slices.Concat(sequences, e.True, e.Swapped)
			}
			tokens = max(tokens, len(data.Pack(sequences).Tokens))
		}
	}
	return tokens, ctx.Err()
}

// MicroBatches yields this rank's part of an SFT batch, a tree's worth at a time: size examples, or fewer where they would
// have more tokens than capacity, beyond which a model does not keep every activation.
func MicroBatches(group *ranks.Group, batch []corpus.Example, size, capacity int) iter.Seq[[]corpus.Example] {
	mine := ranks.Share(group, batch, func(e corpus.Example) (tokens int) {
		for _, s := range slices.Concat(e.True, e.Swapped) {
			tokens += len(s.IDs)
		}
		return tokens
	})
	return func(yield func([]corpus.Example) bool) {
		first, rows, tokens := 0, 0, 0
		for i, e := range mine {
			if e.Twin && i > 0 && mine[i-1].Row == e.Row { // all but its response is in the tree already
				continue
			}
			own := len(data.Pack(slices.Concat(e.True, e.Swapped)).Tokens)
			if rows == size || i > first && tokens+own > capacity {
				if !yield(mine[first:i]) {
					return
				}
				first, rows, tokens = i, 0, 0
			}
			rows, tokens = rows+1, tokens+own
		}
		if len(mine) > 0 {
			yield(mine[first:])
		}
	}
}

// addRound adds to the workloads a round of GRPO. Only each group is sure to have a page of keys and values, since episodes
// that say the same share theirs. Each episode may write as much as it is allowed.
func (j *Job) addRound(ctx context.Context, sure, most *model.Workload, capacity int) error {
	config, generations := j.Config, j.Config.GRPO.NumGenerations
	episodes, written, prompt := max(config.BatchSize, generations), reach(config, config.GRPO.MaxCompletionLength), 0
	if config.Dataset != "" { // a game's prompts are not known until it is played
		written = config.GRPO.MaxCompletionLength
		for _, game := range j.Rollouts.Games(0) {
			state, err := game.Episode().Env.Reset(ctx)
			if err != nil {
				return err
			}
			tokens := 0
			for _, turn := range state.Turns {
				ids, _ := j.Tokenizer.Encode(turn.Content)
				tokens += len(ids)
			}
			prompt = max(prompt, min(tokens, config.MaxLength-written))
		}
	}
	sure.Episodes, sure.Context, sure.Tokens = episodes/generations, 1, prompt
	most.Episodes, most.Context = episodes, written
	most.Tokens = prompt + max(written, min(generations*written, 4*capacity))
	return nil
}
