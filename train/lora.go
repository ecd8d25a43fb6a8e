package train

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
)

// adapterPrint is among the fingerprints of a run that goes on with an adapter. The model's covers the adapter's weights.
const adapterPrint = "adapter"

func adapterOf(l configs.LoRA) model.LoRA {
	return model.LoRA{Rank: l.Rank, Alpha: l.Alpha, Stabilised: l.Stabilised, Dropout: l.Dropout, Targets: l.Targets}
}

// trainedParameters checks the job's targets, and counts the adapter that it asks for; without use_peft, the whole model.
func (s *session) trainedParameters(config model.Config) (int, error) {
	if !s.job.LoRA.On {
		return config.Parameters(), nil
	}
	n, _, err := config.Adapted(adapterOf(s.job.LoRA))
	if err != nil {
		return 0, fmt.Errorf("lora_target_modules: %w", err)
	}
	return n, nil
}

// chooseInitial decides what is trained: the model's weights, with any adapter merged into them; a new adapter; or the one that it is.
func (s *session) chooseInitial(folder *job.Folder) (err error) {
	l, config := &s.job.LoRA, s.base.Config
	if !l.On {
		if folder.Adapter != nil {
			s.console.notice("the model is an adapter: it is merged into its base, and every weight is trained; use_peft: true trains the adapter instead")
		}
		if !reflect.DeepEqual(*l, configs.Default().LoRA) {
			s.console.notice("the lora_ keys have no effect without use_peft: true")
		}
		s.initial = s.base.Merged()
		return nil
	}

	which := "a new adapter"
	if s.initial = s.base; folder.Adapter == nil {
		s.initial, err = s.base.WithNewAdapter(adapterOf(*l), uint64(s.job.Seed))
	} else {
		which, s.recorded.Fingerprints[adapterPrint] = "the adapter", "in the model's"
		err = s.adoptSettings(*s.base.Adapter())
	}
	if err != nil {
		return err
	}
	a := s.initial.Adapter()
	a.Base, a.Revision = folder.Base()
	a.Dropout = l.Dropout
	trained, _, err := config.Adapted(*a)
	s.console.notice(fmt.Sprintf("training %s on %s, of rank %d, alpha %g and dropout %g: %d parameters, %.2g%% of the base's",
		which, strings.Join(a.Targets, ", "), a.Rank, a.Alpha, a.Dropout, trained, 100*float64(trained)/float64(config.Parameters())))
	return err
}

// adoptSettings makes the job say what its adapter is.
func (s *session) adoptSettings(a model.LoRA) (err error) {
	l := &s.job.LoRA
	if _, targets, _ := s.base.Config.Adapted(adapterOf(*l)); slices.Equal(targets, a.Targets) {
		a.Targets = l.Targets // the same modules, perhaps spelled otherwise
	}
	if *l, err = l.Continuing(configs.LoRA{Rank: a.Rank, Alpha: a.Alpha, Dropout: a.Dropout, Targets: a.Targets, Stabilised: a.Stabilised}); err == nil {
		err = s.job.Validate()
	}
	if err != nil {
		return fmt.Errorf("going on with the adapter %s: %w", s.job.Model, err)
	}
	return nil
}

// inheritAdapter gives a job that resumes a run the settings which that run took from its adapter.
func (s *session) inheritAdapter(past *configs.Job) {
	if l, err := s.job.LoRA.Continuing(past.LoRA); err == nil && past.Recorded.Fingerprints[adapterPrint] != "" {
		s.job.LoRA = l
	}
}
