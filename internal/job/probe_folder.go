package job

import (
	"cmp"
	"context"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/run"
)

// NewProbeFolder plans the folder for the results of the job's models.
func NewProbeFolder(ctx context.Context, dir string, config *configs.Job, models []run.Checkpoint,
	notify func(string)) (*run.ProbeFolder, error) {
	trained := run.ReadTraining(config.Model, models, notify)
	recorded := *config
	// A run records the length that applied, and reports compare the two. An unreadable model fails when it is measured.
	for _, m := range models {
		if recorded.MaxLength > 0 || endpoint.Is(m.Dir) {
			break
		}
		if folder, err := (Finder{Seed: config.Seed, Notify: notify}).Find(ctx, m.Dir, "", false); err == nil {
			shape, _ := folder.Config()
			recorded.MaxLength = shape.ContextLength
		}
	}
	text, err := probeConfig(recorded, dir, trained.MaxSteps)
	return run.NewProbeFolder(dir, text, trained), err
}

// probeConfig describes the measurement and, for a heed run, its training, so that seeds are still told from
// arms. It lacks the heed section, without which the folder can't be resumed as if it were that run.
func probeConfig(config configs.Job, dir string, maxSteps int) ([]byte, error) {
	given := config.RunName
	config.OutputDir, config.RunName, config.Recorded = dir, cmp.Or(given, config.Model), nil
	if RunConfig(config.Model) == "" {
		known := []string{"model_name_or_path", "model_revision", "chat_template_kwargs", "max_length", "max_observation_length",
			"run_name",
			"bf16", "task", "prompt", "probe", "env", "eval.batch_size", "eval.decoding", "eval.guidance", "eval.contrasts",
			"eval.max_completion_length"}
		if config.MaxSteps = maxSteps; maxSteps > 0 {
			known = append(known, "max_steps")
		}
		return config.YAML(known...)
	}
	trained, err := configs.Load(RunConfig(config.Model), nil)
	if err != nil {
		return nil, err
	}
	if config.Model = trained.Model; given == trained.RunName { // so that a report tells it from the run itself
		config.RunName = "probed " + config.RunName
	}
	return config.YAML()
}
