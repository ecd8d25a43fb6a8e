package train

import (
	"context"
	"path/filepath"

	"github.com/heed/heed/model"
)

// weights is all that a run keeps on the device between steps.
type weights struct {
	policy, reference *model.Model // the reference is nil unless the loss needs one
	optimiser         *adamW
}

// loadWeights puts the models and the optimiser on the device, from the checkpoint if there is one.
func (s *session) loadWeights(ctx context.Context, checkpoint string, options model.Options) (err error) {
	source := s.base
	if checkpoint != "" {
		if source, err = model.Open(checkpoint); err != nil {
			return err
		}
	}
	if s.policy, err = source.Load(ctx, s.device, options); err != nil {
		return err
	}
	if s.referenceSource != nil {
		if s.reference, err = s.referenceSource.Load(ctx, s.device, options); err != nil {
			return err
		}
	}
	s.optimiser = &adamW{device: s.device, job: s.job}
	for file, moment := range s.optimiser.files() {
		if checkpoint == "" {
			*moment, err = s.policy.Zeros()
		} else {
			*moment, err = model.ReadTensors(s.device, filepath.Join(checkpoint, file))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *weights) free() {
	if w.optimiser != nil {
		w.optimiser.mean.Free()
		w.optimiser.variance.Free()
	}
	for _, m := range []*model.Model{w.policy, w.reference} {
		if m != nil {
			m.Weights.Free()
		}
	}
}
