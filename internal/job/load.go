package job

import (
	"cmp"
	"context"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// A Model is a model whose files have been checked, for a command that runs it and trains nothing.
type Model struct {
	*Folder
	Source    *model.Source
	Tokenizer *tokenizer.Tokenizer
}

// OpenModel finds and checks the model of that name, and loads no weights. A run stands for its newest checkpoint.
func OpenModel(ctx context.Context, config *configs.Job, name string, notify func(string)) (*Model, error) {
	// A model that never met tools can be measured on them all the same. Other chats are rendered as before.
	finder := Finder{Seed: config.Seed, Notify: notify, Fits: checkRoomFor(ctx, config)}
	return openModel(ctx, finder, config, name, cmp.Or(config.ChatTemplate, configs.WithTools))
}

func openModel(ctx context.Context, finder Finder, config *configs.Job, name, template string) (m *Model, err error) {
	m = &Model{}
	if m.Folder, err = finder.Find(ctx, name, config.ModelRevision, true); err != nil {
		return nil, err
	}
	if m.Source, err = m.Open(ctx); err != nil {
		return nil, err
	}
	if _, m.Tokenizer, err = m.Text(template, config.EOSToken); err != nil {
		return nil, err
	}
	return m, nil
}

// Models lists the checkpoints in the config's model folder, oldest first, or, if there are none, the model itself.
func Models(ctx context.Context, config *configs.Job, notify func(string)) ([]run.Checkpoint, error) {
	if checkpoints, _ := run.Checkpoints(config.Model); len(checkpoints) > 0 {
		return checkpoints, nil
	}
	options := hub.Options{Revision: config.ModelRevision, Notify: notify, Check: checkRunnable(checkRoomFor(ctx, config))}
	dir, _, err := Resolve(ctx, config.Model, config.Seed, options)
	if err != nil {
		return nil, ui.WrongIfMissing(err)
	}
	found, err := run.Locate(dir, notify)
	return []run.Checkpoint{found}, ui.Wrong(err)
}

// A Loader puts models on a config's device, one at a time.
type Loader struct {
	Probes *probe.Set // that a model will be measured on, if any
	Games  int        // that it will play
	File   eval.File  // that it will be scored on, if any

	runtime *xla.Runtime
	options model.Options
}

func (l *Loader) workloads(config *configs.Job) (sure, most model.Workload) {
	addMeasuring(&sure, &most, config, l.Probes, l.Games)
	if l.File != nil {
		addDecoding(&sure, &most, config, l.File.Rows(), l.File.Reach())
	}
	return sure, most
}

// Load checks that there is memory for the model and its work, and loads it. The caller frees its weights.
func (l *Loader) Load(ctx context.Context, config *configs.Job, source *model.Source, notify func(string)) (_ *model.Model, err error) {
	if l.runtime == nil { // a later model takes the memory that the first leaves, which the system doesn't count as available
		budget, err := newBudget(ctx, config, source.Config)
		if err != nil {
			return nil, err
		}
		if budget != nil {
			sure, most := l.workloads(config)
			if err := budget.check(sure, most, notify); err != nil {
				return nil, err
			}
		}
		if l.runtime, l.options, err = openDevice(ctx, config, 1, notify); err != nil {
			return nil, err
		}
	}
	l.options.Frozen = true
	return source.Load(ctx, l.runtime.Kernels, l.options)
}
