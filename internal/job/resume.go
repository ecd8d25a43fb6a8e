package job

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// The names of a run's fingerprints.
const (
	modelPrint     = "model"
	tokenizerPrint = "tokenizer"
	referencePrint = "reference"
	dataPrint      = "data"
	maskPrint      = "weight_mask"
	adapterPrint   = "adapter" // marks a run that goes on with an adapter, whose weights are in the model's fingerprint
)

// Resumes reports whether the job goes on with a run that is in its output_dir.
func Resumes(config *configs.Job) bool { return config.Resume != "" && run.IsRun(config.OutputDir) }

// checkOutput checks that output_dir is free or, if the job resumes the run in it, that the job is still that run's.
// What the run settled when it began, the job takes over.
func (j *Job) checkOutput() (err error) {
	config, dir := j.Config, j.Config.OutputDir
	if j.ResumeStep, err = resumePoint(config); err != nil {
		return ui.Wrong(err)
	}
	if !Resumes(config) {
		return ui.Wrong(run.Check(dir))
	}
	path := run.ConfigPath(dir)
	past, err := configs.Load(path, nil)
	if err != nil {
		return err
	}
	if past.Recorded == nil {
		return fmt.Errorf("%s has no heed: section, without which a resume can't tell whether data and model are the same. "+
			"Put the section back if it was deleted; a folder that heed probe left has no training to resume", path)
	}
	j.Past, config.Resume = past, "auto" // config.yaml must not send the next resume back to the checkpoint that this one names
	maps.Copy(j.recorded.Commits, past.Recorded.Commits)
	past.Processes = cmp.Or(past.Processes, 1) // the earliest runs had only one, and no such key
	j.recorded.Format = past.Recorded.Format
	if past.BeganInFormat1() && config.GRPO.StepsPerGeneration == past.GRPO.StepsPerGeneration {
		config.Processes = cmp.Or(config.Processes, past.Processes) // such a run did not divide generation_batch_size among them
	}
	if err := config.SetProcesses(past.Processes); err != nil {
		return ui.Wrong(err)
	}
	inheritFromRun(config, past)
	config.BF16, config.MaxLength = cmp.Or(config.BF16, past.BF16), cmp.Or(config.MaxLength, past.MaxLength)
	if changes := config.Changed(past); len(changes) > 0 {
		return ui.Wrong(fmt.Errorf("can't resume %s with settings that would change what it has done:\n  %s\n"+
			"Put them back, or start a new run in another output_dir", dir, strings.Join(changes, "\n  ")))
	}
	return nil
}

// inheritFromRun gives a job that resumes a run the settings which that run took from its model.
func inheritFromRun(config, past *configs.Job) {
	config.Inherit(past)
	config.KeepEvalDecoding(past)
	if past.Recorded != nil && past.Recorded.Fingerprints[adapterPrint] != "" {
		config.InheritLoRA(past.LoRA) // a clash is reported as a changed setting
	}
}

// checkSameInputs holds the inputs of a resumed run against the fingerprints that it recorded.
func (j *Job) checkSameInputs() error {
	if j.Past == nil {
		return nil
	}
	for _, name := range []string{modelPrint, tokenizerPrint, referencePrint, dataPrint, maskPrint} {
		now, read := j.recorded.Fingerprints[name]
		if was := j.Past.Recorded.Fingerprints[name]; was != now && (read || j.options.Purpose == ToTrain) {
			return ui.Wrong(fmt.Errorf("can't resume %s: the %s has changed since the run began (fingerprint %q, now %q). "+
				"Put the original back or name its new path, or start a new run in another output_dir", j.Config.OutputDir, name, was, now))
		}
	}
	return nil
}

// versionNotices name the software that has changed since a resumed run began.
func (j *Job) versionNotices() (notices []string) {
	if j.Past == nil {
		return nil
	}
	was, now := j.Past.Recorded.Versions, j.recorded.Versions
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if was[name] != now[name] {
			notices = append(notices,
				fmt.Sprintf("%s was %q and is now %q, so results may differ from an unbroken run's by rounding", name, was[name],
					now[name]))
		}
	}
	return notices
}

// resumePoint checks resume_from_checkpoint, and returns the step of the checkpoint that it names, or 0 for the newest.
func resumePoint(config *configs.Job) (step int, err error) {
	switch {
	case config.Resume == "":
		return 0, nil
	case config.Resume == "auto" || sameFolder(config.Resume, config.OutputDir) && run.IsRun(config.OutputDir):
		if saved, _ := run.Checkpoints(config.OutputDir); len(saved) > 0 { // a folder that can't be read is reported when it is claimed
			return 0, refuseTRLs(saved[len(saved)-1].Dir)
		}
		return 0, nil
	}

	named, err := filepath.EvalSymlinks(config.Resume)
	if err != nil {
		return 0, fmt.Errorf("resume_from_checkpoint must be true, false or the path of a checkpoint: %w", err)
	}
	if err := refuseTRLs(named); err != nil {
		return 0, err
	}
	if run.IsRun(config.OutputDir) {
		saved, err := run.Checkpoints(config.OutputDir)
		if err != nil {
			return 0, err
		}
		for _, c := range saved {
			if sameFolder(c.Dir, named) {
				return c.Step, nil
			}
		}
	}
	advice := "name a checkpoint-N folder of that run, or set it to true for the newest"
	for _, folder := range []string{named, filepath.Join(named, "..")} {
		if run.IsRun(folder) && !sameFolder(folder, config.OutputDir) {
			advice = "a run goes on in its own folder, so set output_dir=" + ui.ShellWord(folder) +
				", or copy that folder and resume the copy"
		}
	}
	return 0, fmt.Errorf("resume_from_checkpoint: %s is not a checkpoint of a run in output_dir, %s; %s. "+
		"To start a new run from a model's weights, give it as model_name_or_path",
		config.Resume, config.OutputDir, advice)
}

func refuseTRLs(checkpoint string) error {
	if _, err := os.Stat(filepath.Join(checkpoint, "trainer_state.json")); err != nil {
		return nil
	}
	return fmt.Errorf("resume_from_checkpoint: %s was written by TRL, whose optimiser state and data order heed can't take up. "+
		"To train on from its weights, remove the key, set model_name_or_path=%s, and choose a new output_dir", checkpoint,
		ui.ShellWord(checkpoint))
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(a)
	second, err2 := os.Stat(b)
	return err == nil && err2 == nil && os.SameFile(first, second)
}
