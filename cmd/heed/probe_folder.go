package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
)

// newProbeFolder plans the folder for the results of the job's models.
func newProbeFolder(cmd *cobra.Command, dir string, job *configs.Job, models []run.Checkpoint) (*run.ProbeFolder, error) {
	trained := run.ReadTraining(job.Model, models, notifier(cmd))
	recorded := *job
	// A run records the length that applied, and reports compare the two. An unreadable model fails when it is measured.
	for _, m := range models {
		if recorded.MaxLength > 0 {
			break
		}
		if folder, err := finder(cmd, job).Find(cmd.Context(), m.Dir, "", false); err == nil {
			config, _ := folder.Config()
			recorded.MaxLength = config.ContextLength
		}
	}
	config, err := probeConfig(recorded, dir, trained.MaxSteps)
	return run.NewProbeFolder(dir, config, trained), err
}

// probeConfig describes the measurement and, for a heed run, its training, so that seeds are still told from
// arms. It lacks the heed section, without which the folder can't be resumed as if it were that run.
func probeConfig(job configs.Job, dir string, maxSteps int) ([]byte, error) {
	given := job.RunName
	job.OutputDir, job.RunName, job.Recorded = dir, cmp.Or(given, job.Model), nil
	if trainingConfig(job.Model) == "" {
		known := []string{"model_name_or_path", "model_revision", "chat_template_kwargs", "max_length", "max_observation_length", "run_name",
			"bf16", "task", "prompt", "probe", "env", "eval.batch_size", "eval.decoding", "eval.max_completion_length"}
		if job.MaxSteps = maxSteps; maxSteps > 0 {
			known = append(known, "max_steps")
		}
		return job.YAML(known...)
	}
	trained, err := configs.Load(trainingConfig(job.Model), nil)
	if err != nil {
		return nil, err
	}
	if job.Model = trained.Model; given == trained.RunName { // so that a report tells it from the run itself
		job.RunName = "probed " + job.RunName
	}
	return job.YAML()
}
