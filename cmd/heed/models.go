package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/job/memory"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/export"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// trainingConfig returns the config.yaml of the heed run that name is, or is a checkpoint of, and otherwise "".
func trainingConfig(name string) string {
	for _, dir := range []string{name, filepath.Join(name, "..")} {
		if _, err := os.Stat(name); err == nil && run.IsRun(dir) {
			return filepath.Join(dir, "config.yaml")
		}
	}
	return ""
}

// runConfig returns the job that says how a model was prompted, an export's or its run's, or "" if there is none.
func runConfig(name string) string {
	settings := filepath.Join(name, export.Settings)
	if _, err := os.Stat(settings); err == nil {
		return settings
	}
	return trainingConfig(name)
}

// jobOf is a job for the model of that name: its [runConfig], if it has one, and then the overrides.
func jobOf(name string, overrides []string) (*configs.Job, error) {
	if isProbeFolder(name) {
		return nil, fmt.Errorf("%s holds the results of heed probe, and no weights: name the model or run that was measured, or read these with heed compare", name)
	}
	settings := []string{"model_name_or_path=" + name}
	if runConfig(name) == "" {
		settings = append(settings, "dataset_name=unknown")
	}
	return configs.Load(runConfig(name), append(settings, overrides...))
}

// folderRead is the heed run that name belongs to, or else name.
func folderRead(name string) string {
	if config := trainingConfig(name); config != "" {
		return filepath.Dir(config)
	}
	return name
}

// findModels lists the checkpoints in the job's model folder, oldest first, or, if there are none, the model itself.
func findModels(cmd *cobra.Command, j *configs.Job) ([]run.Checkpoint, error) {
	if checkpoints, _ := run.Checkpoints(j.Model); len(checkpoints) > 0 {
		return checkpoints, nil
	}
	if run.IsRun(j.Model) {
		return nil, ui.Wrong(fmt.Errorf("the run in %s has no checkpoint yet", j.Model))
	}
	dir, _, err := job.Resolve(cmd.Context(), j.Model, j.Seed, hub.Options{Revision: j.ModelRevision, Notify: notifier(cmd)})
	if err != nil {
		return nil, ui.WrongIfMissing(err)
	}
	found := run.Checkpoint{Dir: dir}
	absolute, err := filepath.Abs(dir)
	if number, ok := strings.CutPrefix(filepath.Base(absolute), "checkpoint-"); ok {
		found.Step, _ = strconv.Atoi(number) // any other model is at step 0
	}
	return []run.Checkpoint{found}, err
}

func finder(cmd *cobra.Command, j *configs.Job) job.Finder {
	return job.Finder{Seed: j.Seed, Notify: notifier(cmd)}
}

// readText reads the shape and the tokenizer of the job's model, and downloads no weights.
func readText(cmd *cobra.Command, job *configs.Job) (model.Config, *tokenizer.Tokenizer, error) {
	folder, err := finder(cmd, job).Find(cmd.Context(), job.Model, job.ModelRevision, false)
	if err != nil {
		return model.Config{}, nil, err
	}
	return folder.Text(job.ChatTemplate, job.EOSToken)
}

// openFolder checks the folder of a model, or of an adapter and its base, and loads no weights.
func openFolder(cmd *cobra.Command, job *configs.Job, dir string) (*model.Source, *tokenizer.Tokenizer, error) {
	folder, err := finder(cmd, job).Find(cmd.Context(), dir, "", true)
	if err != nil {
		return nil, nil, err
	}
	source, err := folder.Open()
	if err != nil {
		return nil, nil, err
	}
	// A model that never met tools can be measured on them all the same. Other chats are rendered as before.
	_, tok, err := folder.Text(cmp.Or(job.ChatTemplate, configs.WithTools), job.EOSToken)
	return source, tok, err
}

// loader puts models on the job's device, which it opens for the first of them.
type loader struct {
	probes  *corpus.ProbeSet // that the model will be measured on, if any
	games   int              // that it will play
	runtime *xla.Runtime
}

func (l *loader) load(cmd *cobra.Command, job *configs.Job, source *model.Source) (_ *model.Model, err error) {
	if l.runtime == nil { // a later model takes the memory that the first leaves, which the system doesn't count as available
		if budget := memory.Measure(job, source.Config); budget != nil {
			var sure, most model.Workload
			memory.Asking(&sure, &most, job, l.probes, l.games)
			if err := budget.Check(sure, most, notifier(cmd)); err != nil {
				return nil, err
			}
		}
		if l.runtime, err = xla.Open(cmd.Context(), xla.Options{Device: job.Device, Plugin: job.Plugin, Notify: notifier(cmd)}); err != nil {
			return nil, ui.WrongIfMissing(err)
		}
	}
	return source.Load(cmd.Context(), l.runtime.Kernels, model.OptionsFor(l.runtime.Device == xla.CUDA, job.BF16))
}
