package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
)

// singleKey is logged in a probe folder that is of one model rather than a run, so that no later step is to come.
const singleKey = "probe/single_checkpoint"

// A ProbeFolder is the run folder that `heed probe` leaves: each checkpoint's results among what its training logged,
// and no weights. The folder is made with its first result, so a failure leaves none.
type ProbeFolder struct {
	dir     string
	config  []byte
	history map[int]Line // by step, what training logged and is yet to be copied
	single  bool
	run     *Run
}

// IsProbeFolder tells a folder of results from a run, which has checkpoints or a heed section in its config.
func IsProbeFolder(dir string) bool {
	if checkpoints, _ := Checkpoints(dir); len(checkpoints) > 0 || !IsRun(dir) {
		return false
	}
	config, _, _ := readConfig(dir)
	return config["probe.dataset"] != "" && config["heed.format"] == ""
}

// NewProbeFolder plans a folder of results in dir.
func NewProbeFolder(dir string, config []byte, trained Training) *ProbeFolder {
	f := &ProbeFolder{dir: dir, config: config, history: map[int]Line{}, single: trained.single}
	measuredElsewhere := func(key string) bool { // on other episodes than these results are
		family, _, _ := strings.Cut(key, "/")
		return slices.Contains([]string{"attention", "probe", "holdout", "verdict", "verdict_reason"}, family)
	}
	for _, line := range trained.log {
		maps.DeleteFunc(line.Numbers, func(key string, _ float64) bool { return measuredElsewhere(key) })
		maps.DeleteFunc(line.Texts, func(key, _ string) bool { return measuredElsewhere(key) })
		line.Merge(f.history[line.Step]) // TRL logs an evaluation apart from its step's loss
		f.history[line.Step] = line
	}
	return f
}

// Add writes a checkpoint's line and its files, by their names in the folder, after what training logged up to its step.
func (f *ProbeFolder) Add(measured Line, contents map[string][]byte) (err error) {
	if f.run == nil {
		if f.config, err = shareable(f.config); err != nil { // nothing is resumed from it
			return err
		}
		if f.run, err = Create(f.dir, f.config); err != nil {
			return err
		}
	}
	for name, text := range contents {
		if err := f.run.WriteFile(name, text); err != nil {
			return err
		}
	}
	line := Line{Step: measured.Step}
	line.Merge(measured)
	line.Merge(f.history[line.Step])
	if f.single {
		line.Set(singleKey, 1)
	}
	f.history[line.Step] = line
	for _, step := range slices.Sorted(maps.Keys(f.history)) {
		if step > line.Step {
			break
		}
		if err := f.run.Log(f.history[step]); err != nil {
			return err
		}
		delete(f.history, step)
	}
	return nil
}

// Path returns the folder, as it was given.
func (f *ProbeFolder) Path() string { return f.dir }

// Close unlocks the folder, if it was made.
func (f *ProbeFolder) Close() error {
	if f.run == nil {
		return nil
	}
	return f.run.Close()
}

// Training is what a model's trainer recorded.
type Training struct {
	MaxSteps int // as TRL recorded it; 0 otherwise

	log    []Line
	single bool // one model was named, not a folder of checkpoints
}

// ReadTraining reads the log of the heed run that model belongs to or else, from the newest of its checkpoints that has it,
// the state that transformers' Trainer keeps. What can't be read is reported and left out.
func ReadTraining(model string, checkpoints []Checkpoint, notify func(string)) (t Training) {
	inside, _ := Checkpoints(model)
	t.single = len(inside) == 0
	var failure error
	if dir := Of(model); dir != "" {
		if t.log, failure = ReadLog(dir); failure != nil {
			notify(fmt.Sprintf("leaving out the training loss: %v", failure))
		}
		return t
	}
	for _, c := range slices.Backward(checkpoints) {
		err := t.readTrainerState(filepath.Join(c.Dir, "trainer_state.json"))
		if err == nil {
			if failure != nil {
				notify(fmt.Sprintf("taking the training loss from %s, so it ends at step %d: %v", c.Dir, c.Step, failure))
			}
			return t
		}
		failure = cmp.Or(failure, err)
	}
	if checkpoints[len(checkpoints)-1].Step > 0 || !errors.Is(failure, fs.ErrNotExist) { // a plain model has no log to lose
		notify(fmt.Sprintf("leaving out the training loss: %v", failure))
	}
	return t
}

// pythonNumber matches a string, or what Python writes for a number that JSON lacks.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

func (t *Training) readTrainerState(path string) error {
	text, err := files.ReadText(path)
	if err != nil {
		return err
	}
	text = pythonNumber.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
	var state struct {
		Log      []json.RawMessage `json:"log_history"`
		MaxSteps int               `json:"max_steps"`
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	t.MaxSteps = state.MaxSteps
	for _, entry := range state.Log {
		if line, err := parseLine(entry); err == nil { // an entry with no step has no place on a curve
			t.log = append(t.log, line)
		}
	}
	return nil
}
