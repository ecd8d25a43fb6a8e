package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// trainingConfig returns the config.yaml of the heed run that name is, or is a checkpoint of, and otherwise "".
func trainingConfig(name string) string {
	for _, dir := range []string{name, filepath.Join(name, "..")} {
		if _, err := os.Stat(name); err == nil && run.IsRun(dir) {
			return run.ConfigPath(dir)
		}
	}
	return ""
}

// configOf is [job.ConfigOf] for a name that the user gave.
func configOf(cmd *cobra.Command, name string, overrides []string) (*configs.Job, error) {
	if run.IsProbeFolder(name) {
		return nil, ui.Wrong(fmt.Errorf("%s holds the results of heed probe, and no weights: name the model or run that was measured, or read these with heed compare", name))
	}
	return job.ConfigOf(cmd.Context(), name, overrides, notifier(cmd))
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
