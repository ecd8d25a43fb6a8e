package train

import (
	"context"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/job/memory"
	"github.com/heed/heed/internal/model"
)

// checkMemory needs only the model's shape and the data, so it comes before any weights are downloaded.
func (s *session) checkMemory(ctx context.Context, folder *job.Folder, config model.Config, trained int) (err error) {
	job := s.job
	budget := memory.Measure(job, config)
	if budget == nil {
		return nil
	}
	budget.Divide(s.group.Neighbours)
	sure := model.Workload{Trained: trained, Shards: s.group.Size}
	if job.LoRA.On {
		sure.Beside = trained
	} else if job.Perturbation.Reference == "" && s.needsReference() {
		sure.Beside = config.Parameters()
	}
	if job.Perturbation.Reference != "" && s.needsReference() {
		// Whatever is wrong with the reference is reported when it is opened.
		if other, err := s.find(ctx, &job.Perturbation.Reference, "main", false); err == nil && !(job.LoRA.On && other.SharesBase(folder)) {
			if shape, err := other.Config(); err == nil {
				sure.Beside += shape.Parameters()
			}
		}
	}

	if job.WeightMask != "" {
		sure.Beside += trained / s.group.Size
	}

	most := sure
	switch m := s.method.(type) {
	case *supervised:
		if sure.Tokens, err = m.largestTree(ctx, budget, sure); err != nil {
			return err
		}
		most.Tokens = sure.Tokens
		memory.Asking(&sure, &most, job, m.corpus.Probe(), 0)
	case *reinforced:
		if err := m.workloads(ctx, &sure, &most, budget.Outline.Capacity()); err != nil {
			return err
		}
		memory.Asking(&sure, &most, job, m.probe, 0)
	}
	return budget.Check(sure, most, s.console.notice)
}

// largestTree is the most tokens that the run will read at once. Finding that costs as much as reading the data did,
// so it is spared where there is room for far more than any row is likely to have.
func (m *supervised) largestTree(ctx context.Context, budget *memory.Budget, w model.Workload) (tokens int, err error) {
	s := m.session
	steps := min(s.totalSteps(), m.stepsPerEpoch())
	if !budget.Fits(w) {
		steps = 1 // it is refused whatever its rows are
	} else if w.Tokens = max(4*s.job.MaxLength, 1<<15); budget.Roomy(w) {
		return 0, nil
	}
	o := objective{group: s.group, job: s.job, policy: budget.Outline}
	for step := 0; step < steps && ctx.Err() == nil; step++ {
		batch, err := m.corpus.Batch(step)
		if err != nil {
			return 0, err
		}
		for batch = o.share(batch); len(batch) > 0; {
			n := o.fit(batch)
			var sequences []*data.Sequence
			for _, e := range batch[:n] {
				sequences = slices.Concat(sequences, e.True, e.Swapped)
			}
			tokens, batch = max(tokens, len(data.Pack(sequences).Tokens)), batch[n:]
		}
	}
	return tokens, ctx.Err()
}

// workloads adds a round's. Only each group is sure to have a page of keys and values, since episodes that say the same
// share theirs. Each episode may write as much as it is allowed.
func (m *reinforced) workloads(ctx context.Context, sure, most *model.Workload, capacity int) error {
	job := m.session.job
	episodes, reach, prompt := max(job.BatchSize, job.GRPO.NumGenerations), memory.Reach(job, job.GRPO.MaxCompletionLength), 0
	if job.Dataset != "" { // a game's prompts are not known until it is played
		reach = job.GRPO.MaxCompletionLength
		for _, game := range m.source.Games(0) {
			state, err := game.Episode().Env.Reset(ctx)
			if err != nil {
				return err
			}
			tokens := 0
			for _, turn := range state.Turns {
				ids, _ := m.session.tokenizer.Encode(turn.Content)
				tokens += len(ids)
			}
			prompt = max(prompt, min(tokens, job.MaxLength-reach))
		}
	}
	sure.Episodes, sure.Context, sure.Tokens = episodes/job.GRPO.NumGenerations, 1, prompt
	most.Episodes, most.Context = episodes, reach
	most.Tokens = prompt + max(reach, min(job.GRPO.NumGenerations*reach, 4*capacity))
	return nil
}
