package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/report/runs"
	"github.com/heed/heed/internal/run"
)

// probeFolder is the run folder that `heed probe` leaves. It is made with its first result, so a failure leaves none.
type probeFolder struct {
	dir     string
	config  []byte
	history map[int]map[string]any // by step, what training logged and is yet to be copied
	single  bool                   // one model was named, not a folder of checkpoints
	run     *run.Run
}

// isProbeFolder tells a folder of results from a run, which has a heed section or checkpoints.
func isProbeFolder(dir string) bool {
	if checkpoints, _ := run.Checkpoints(dir); len(checkpoints) > 0 || !run.IsRun(dir) {
		return false
	}
	r, err := runs.Load(runs.Folder{Dir: dir}, func(string) bool { return false })
	return err == nil && r.Config["probe.dataset"] != "" && r.Config["heed.format"] == ""
}

func newProbeFolder(cmd *cobra.Command, dir string, job *configs.Job, models []run.Checkpoint) (f *probeFolder, err error) {
	checkpoints, _ := run.Checkpoints(job.Model)
	f = &probeFolder{dir: dir, history: map[int]map[string]any{}, single: len(checkpoints) == 0}
	trained := readTraining(job.Model, models, notifier(cmd))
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
	if f.config, err = probeConfig(recorded, dir, trained.MaxSteps); err != nil {
		return nil, err
	}
	for _, line := range trained.Log {
		if step, ok := line["step"].(float64); ok {
			maps.DeleteFunc(line, func(key string, _ any) bool { // these were measured on other episodes
				family, _, _ := strings.Cut(key, "/")
				return slices.Contains([]string{"attention", "probe", "holdout"}, family)
			})
			maps.Copy(line, f.history[int(step)]) // TRL logs an evaluation apart from its step's loss
			f.history[int(step)] = line
		}
	}
	return f, nil
}

// probeConfig describes the measurement and, for a heed run, its training, so that seeds are still told from
// arms. It lacks the heed section, without which the folder can't be resumed as if it were that run.
func probeConfig(job configs.Job, dir string, maxSteps int) ([]byte, error) {
	given := job.RunName
	job.OutputDir, job.RunName, job.Recorded = dir, cmp.Or(given, job.Model), nil
	if trainingConfig(job.Model) == "" {
		known := []string{"model_name_or_path", "model_revision", "chat_template_kwargs", "max_length", "max_observation_length", "run_name", "bf16",
			"task", "prompt", "probe", "env", "eval.batch_size", "eval.decoding", "eval.max_completion_length"}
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

// pythonNumber matches a string, or what Python writes for a number that JSON lacks.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// trainerState is what a trainer recorded, as transformers keeps it in each checkpoint.
type trainerState struct {
	Log      []map[string]any `json:"log_history"`
	MaxSteps int              `json:"max_steps"`
}

// readTraining reads a heed run's metrics, or else the newest state that can be read.
func readTraining(model string, checkpoints []run.Checkpoint, notify func(string)) trainerState {
	var failure error
	if config := trainingConfig(model); config != "" {
		lines, err := run.ReadMetrics(filepath.Dir(config))
		if err != nil {
			notify(fmt.Sprintf("leaving out the training loss: %v", err))
		}
		return trainerState{Log: lines}
	}
	for _, c := range slices.Backward(checkpoints) {
		state, err := readTrainerState(filepath.Join(c.Dir, "trainer_state.json"))
		if err == nil {
			if failure != nil {
				notify(fmt.Sprintf("taking the training loss from %s, so it ends at step %d: %v", c.Dir, c.Step, failure))
			}
			return state
		}
		failure = cmp.Or(failure, err)
	}
	if checkpoints[len(checkpoints)-1].Step > 0 || !errors.Is(failure, fs.ErrNotExist) { // a plain model has no log to lose
		notify(fmt.Sprintf("leaving out the training loss: %v", failure))
	}
	return trainerState{}
}

func readTrainerState(path string) (state trainerState, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return state, err
	}
	text = pythonNumber.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
	if err := json.Unmarshal(text, &state); err != nil {
		return state, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

// add writes a checkpoint's results, after what training logged up to its step.
func (f *probeFolder) add(step int, measured *eval.Measurement) (err error) {
	if f.run == nil {
		if f.run, err = run.Create(f.dir, f.config); err != nil {
			return err
		}
	}
	for name, text := range measured.Files {
		if err := f.run.WriteFile(name, text); err != nil {
			return err
		}
	}
	line := maps.Clone(measured.Line)
	maps.Copy(line, f.history[step])
	if f.history[step] = line; f.single {
		line[runs.SingleKey] = 1.0
	}
	for _, at := range slices.Sorted(maps.Keys(f.history)) {
		if at > step {
			break
		}
		if err := f.run.Log(at, f.history[at]); err != nil {
			return err
		}
		delete(f.history, at)
	}
	return report.WriteRun(f.dir)
}

func (f *probeFolder) close() error {
	if f.run == nil {
		return nil
	}
	return f.run.Close()
}
