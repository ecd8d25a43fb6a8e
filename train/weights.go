package train

import (
	"context"
	"path/filepath"

	"github.com/heed/heed/internal/model"
)

// parameters is all that a run keeps on the device between steps.
type parameters struct {
	policy, reference *model.Model // the reference is nil unless the loss needs one
	optimiser         *adamW
	shards            *shards
}

// loadWeights puts the models and the optimiser on the device, from the checkpoint if there is one.
func (s *session) loadWeights(ctx context.Context, checkpoint string, options model.Options) (err error) {
	source := s.inputs.Initial
	switch {
	case checkpoint != "" && s.job.LoRA.On: // over the job's base, which may have moved since the checkpoint named it
		source, err = s.inputs.Initial.WithAdapter(checkpoint)
	case checkpoint != "":
		source, err = model.Open(checkpoint)
	}
	if err != nil {
		return err
	}
	if s.policy, err = source.Load(ctx, s.device, options); err != nil {
		return err
	}
	if reference := s.inputs.Reference; reference != nil {
		if !s.job.LoRA.On {
			reference = reference.Merged() // as the policy is, so that the two round alike
		}
		if s.reference, err = reference.LoadBeside(ctx, s.policy, options); err != nil {
			return err
		}
	}
	return s.loadOptimiser(checkpoint)
}

func (s *session) loadOptimiser(checkpoint string) (err error) {
	s.optimiser, s.shards = &adamW{device: s.device, job: s.job}, newShards(s.group, s.device, s.policy.Trained())
	for file, moment := range s.optimiser.files() {
		if checkpoint == "" {
			*moment, err = s.policy.Zeros()
			s.shards.keepOwn(*moment)
		} else {
			*moment, err = model.ReadTensors(s.device, filepath.Join(checkpoint, file), s.shards.others()...)
		}
		if err != nil {
			return err
		}
	}
	if s.job.WeightMask != "" {
		return s.optimiser.loadMask(s.job.WeightMask)
	}
	return nil
}

// beginUpdate sets the dropout of the next update, and returns the zeros that its gradient is added to.
func (s *session) beginUpdate() (model.Tensors, error) {
	s.policy.SetDropout(s.job.LoRA.Dropout, uint64(s.job.Seed), s.state.Step)
	return s.policy.Zeros()
}

func (w *parameters) free() {
	if w.optimiser != nil {
		w.optimiser.mean.Free()
		w.optimiser.variance.Free()
		w.optimiser.masks.Free()
	}
	for _, m := range []*model.Model{w.policy, w.reference} {
		if m != nil {
			m.Weights.Free()
		}
	}
}
