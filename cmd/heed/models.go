package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/export"
	"github.com/heed/heed/internal/run"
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

func finder(cmd *cobra.Command, j *configs.Job) job.Finder {
	return job.Finder{Seed: j.Seed, Notify: notifier(cmd)}
}
