package train

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model"
)

// parameters is all that a run keeps on the device between steps.
type parameters struct {
	policy, reference *model.Model // the reference is nil unless the loss needs one
	optimiser         *adamW
	shards            *shards
	gradient          *gradient // which is empty between updates
}

// loadWeights puts this rank's share of the models and the optimiser on its device, from the checkpoint if there is one.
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
	s.shards = newShards(s.group, s.device, layOut(s.group, source))
	if s.policy, err = source.Without(s.shards.elsewhere(s.group)).Load(ctx, s.device, options); err != nil {
		return err
	}
	s.follow(s.policy, s.shards.layout)
	if reference := s.inputs.Reference; reference != nil {
		if !s.job.LoRA.On {
			reference = reference.Merged() // as the policy is, so that the two round alike
		}
		l := layOut(s.group, reference)
		if s.reference, err = reference.Without(l.elsewhere(s.group)).LoadBeside(ctx, s.policy, options); err != nil {
			return err
		}
		s.follow(s.reference, l)
	}
	if err := s.loadOptimiser(checkpoint); err != nil {
		return err
	}
	if s.gradient, err = newGradient(s.shards, s.group.Devices > 1 && !s.policy.KeepsGradient(s.job.LoRA.On)); err != nil {
		return err
	}
	for _, m := range s.models() {
		if m.Weights, err = pool(s.group, m.Weights); err != nil {
			return err
		}
	}
	return nil
}

// follow has a model's passes borrow each part's weights from other devices, and hand over its gradient.
func (s *session) follow(m *model.Model, l layout) {
	m.Reach = func(part int, backward bool) {
		if s.group.Devices > 1 && !s.inputs.KeepsCopies {
			l.borrowAhead(s.device, m, part, backward)
		}
		if backward && s.gradient.begin != nil {
			s.gradient.begin(part)
		}
	}
}

// dropCopies frees the device's copies of other devices' weights or, if it has room to keep them, those that are out of date.
func (s *session) dropCopies() (err error) {
	defer device.Recover(&err)
	var kept []device.Array
	if s.inputs.KeepsCopies {
		for _, m := range s.models() {
			kept = slices.AppendSeq(kept, maps.Values(m.Weights))
		}
	}
	s.device.Borrow(kept...)
	return nil
}

func (s *session) loadOptimiser(checkpoint string) (err error) {
	s.optimiser = &adamW{device: s.device, job: s.job}
	_, others := s.shards.own()
	for file, moment := range s.optimiser.files() {
		if checkpoint == "" {
			*moment, err = s.policy.Zeros()
		} else {
			*moment, err = model.ReadTensors(s.device, filepath.Join(checkpoint, file), others...)
		}
		if err != nil {
			return err
		}
		for _, name := range others {
			device.Free((*moment)[name])
			delete(*moment, name)
		}
	}
	if s.job.WeightMask != "" {
		return s.optimiser.loadMask(s.job.WeightMask)
	}
	return nil
}

// beginUpdate sets the dropout of the next update, and makes room for its gradient.
func (s *session) beginUpdate() error {
	s.policy.SetDropout(s.job.LoRA.Dropout, uint64(s.job.Seed), s.state.Step)
	return s.dropCopies()
}

func (w *parameters) models() []*model.Model {
	return slices.DeleteFunc([]*model.Model{w.policy, w.reference}, func(m *model.Model) bool { return m == nil })
}

// free releases what the ranks share too, so none may still be computing.
func (w *parameters) free() {
	if w.shards != nil {
		w.shards.device.Borrow()
	}
	if w.gradient != nil {
		w.gradient.local.Free()
		for _, sum := range w.gradient.sums {
			device.Free(*sum)
		}
	}
	if w.optimiser != nil {
		w.optimiser.mean.Free()
		w.optimiser.variance.Free()
		w.optimiser.masks.Free()
	}
	for _, m := range w.models() {
		m.Weights.Free()
	}
}
