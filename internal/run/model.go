package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Of returns the run that path is, or is a folder of, such as a checkpoint. Otherwise it returns "".
func Of(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	for _, dir := range []string{path, filepath.Join(path, "..")} {
		if IsRun(dir) {
			return dir
		}
	}
	return ""
}

// ConfigPath returns the path of the job that the run in dir recorded.
func ConfigPath(dir string) string { return filepath.Join(dir, configFile) }

// Model is [Locate] for a caller that will use the weights: it refuses a checkpoint whose weights are not those that were saved.
func Model(path string, notify func(string)) (Checkpoint, error) {
	c, err := Locate(path, notify)
	if err != nil {
		return c, err
	}
	return c, verifyWeights(c.Dir)
}

// Locate returns the model that a folder stands for. A run, heed's or TRL's, stands for its newest checkpoint, unless it holds
// a model of its own. Any other folder stands for itself, at the step in its name if that is checkpoint-N, or else at step 0.
func Locate(path string, notify func(string)) (Checkpoint, error) {
	if !exists(filepath.Join(path, "config.json")) && !exists(filepath.Join(path, "adapter_config.json")) {
		if checkpoints, _ := Checkpoints(path); len(checkpoints) > 0 {
			newest := checkpoints[len(checkpoints)-1]
			notify(fmt.Sprintf("%s is a run: taking its newest checkpoint, %s", path, filepath.Base(newest.Dir)))
			return newest, nil
		}
		if IsRun(path) {
			return Checkpoint{}, fmt.Errorf("the run in %s has no checkpoint yet", path)
		}
	}
	absolute, err := filepath.Abs(path)
	c := Checkpoint{Dir: path}
	if number, ok := strings.CutPrefix(filepath.Base(absolute), checkpointPrefix); ok {
		c.Step, _ = strconv.Atoi(number)
	}
	return c, err
}
