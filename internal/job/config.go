package job

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// ConfigToPlay reads a config that plays games and trains nothing. Its model fills in how it is prompted, and what it never saw.
// Where the expert plays, and so the model is not needed, only a model on this machine is asked.
func ConfigToPlay(ctx context.Context, source string, overrides []string, collects bool, notify func(string)) (*configs.Job, error) {
	config, err := configs.LoadToPlay(source, overrides)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	dir := config.Model
	if endpoint.Is(dir) {
		return config, nil
	}
	if !collects || config.Collect.Policy == "model" && dir != "" {
		if dir, err = locate(ctx, config, notify); err != nil {
			return nil, err
		}
	} else if _, missing := os.Stat(dir); missing != nil {
		return config, nil
	}
	trained, err := inherit(config, dir, notify)
	if trained != nil {
		config.Eval.MaxCompletionLength = cmp.Or(config.Eval.MaxCompletionLength, trainedResponseLimit(trained))
	}
	return config, err
}

// ConfigOf is the config of a command that is given a model and overrides, and no file. If the model belongs to a heed run,
// all that run's keys are the defaults. Otherwise the model fills in how it is prompted, if it knows.
func ConfigOf(ctx context.Context, name string, overrides []string, notify func(string)) (*configs.Job, error) {
	if run.IsProbeFolder(name) {
		return nil, ui.Wrong(fmt.Errorf("%s holds the results of heed probe, and no weights: "+
			"name the model or run that was measured, or read these with heed compare", name))
	}
	overrides = append([]string{"model_name_or_path=" + name}, overrides...)
	if path := RunConfig(name); path != "" {
		config, err := configs.Load(path, overrides)
		return config, ui.Wrong(err)
	}
	return ConfigToPlay(ctx, "", overrides, false, notify)
}

// RunConfig is the path of the config.yaml of the run that a model belongs to, or "" if there is none.
// An export or a copy that lies in a run which was prompted otherwise does not belong to it.
func RunConfig(name string) string {
	if runOf(name) == "" {
		return ""
	}
	path := run.ConfigPath(runOf(name))
	config, _ := configs.Load(path, nil) // whoever reads these files next reports their faults
	if trained, _ := trainedAs(name); config != nil && trained != nil {
		if taken, unlike := config.Inherit(trained); taken != nil || unlike != nil {
			return ""
		}
	}
	return path
}
