package job

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/run/study"
)

// CheckArms reads the inputs of each arm that has a run left, so that the last arm's mistake doesn't wait for the others to train.
func CheckArms(ctx context.Context, runs []*study.Run, notify func(string)) error {
	checked := map[string]bool{}
	for _, r := range runs {
		if r.Finished || checked[r.Arm] {
			continue
		}
		checked[r.Arm] = true
		notify("Checking " + r.Arm)
		if err := checkInputs(ctx, r.Job); err != nil {
			return fmt.Errorf("the arm %s: %w", r.Arm, err)
		}
	}
	return nil
}

// checkInputs opens a job under its environment variables, and closes it. Its notices are left for the run to give.
func checkInputs(ctx context.Context, config *configs.Job) error {
	for name, value := range config.Variables {
		if was, set := os.LookupEnv(name); set {
			defer os.Setenv(name, was)
		} else {
			defer os.Unsetenv(name)
		}
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	opened, err := Open(ctx, config, Options{Purpose: ToCheck, Notify: func(string) {}})
	if err != nil {
		return err
	}
	return opened.Close()
}

// StudyTrainer trains each run of a study in a process of its own, whose progress goes to log.
func StudyTrainer(log io.Writer, notify func(string)) study.Trainer {
	return func(ctx context.Context, given *configs.Job) (time.Duration, error) {
		config, err := withInherited(ctx, given, notify)
		if err != nil {
			return 0, err
		}
		return study.TrainApart(ctx, config, log)
	}
}

// withInherited returns a copy of a training job's config with the settings that [Open] would take from its model or, if it resumes
// a run, from that run. A config that is handed on as YAML needs this first, since YAML leaves no key open.
func withInherited(ctx context.Context, given *configs.Job, notify func(string)) (*configs.Job, error) {
	config := *given
	if Resumes(given) {
		past, err := configs.Load(run.ConfigPath(given.OutputDir), nil)
		if err == nil {
			inheritFromRun(&config, past)
		}
		return &config, err
	}
	dir, err := locate(ctx, given, notify)
	if err != nil {
		return nil, err
	}
	trained, err := trainedAs(dir)
	if trained != nil {
		takeSettings(&config, trained, notify) // the run itself says what differs
	}
	if adapter, _ := model.ReadAdapter(dir); adapter != nil && config.LoRA.On {
		config.InheritLoRA(loraOf(*adapter)) // Open reports a clash, or an adapter that can't be read
	}
	return &config, err
}
