package train

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// resumePoint checks resume_from_checkpoint, and returns the step of the checkpoint that it names, or 0 for the newest.
func resumePoint(job *configs.Job) (step int, err error) {
	switch {
	case job.Resume == "":
		return 0, nil
	case job.Resume == "auto" || sameFolder(job.Resume, job.OutputDir) && run.IsRun(job.OutputDir):
		if saved, _ := run.Checkpoints(job.OutputDir); len(saved) > 0 { // a folder that can't be read is reported when it is claimed
			return 0, refuseTRLs(saved[len(saved)-1].Dir)
		}
		return 0, nil
	}

	named, err := filepath.EvalSymlinks(job.Resume)
	if err != nil {
		return 0, fmt.Errorf("resume_from_checkpoint must be true, false or the path of a checkpoint: %w", err)
	}
	if err := refuseTRLs(named); err != nil {
		return 0, err
	}
	if run.IsRun(job.OutputDir) {
		saved, err := run.Checkpoints(job.OutputDir)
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
		if run.IsRun(folder) && !sameFolder(folder, job.OutputDir) {
			advice = "a run goes on in its own folder, so set output_dir=" + ui.ShellWord(folder) + ", or copy that folder and resume the copy"
		}
	}
	return 0, fmt.Errorf("resume_from_checkpoint: %s is not a checkpoint of a run in output_dir, %s; %s. To start a new run from a model's weights, give it as model_name_or_path",
		job.Resume, job.OutputDir, advice)
}

// rewindFolder takes the run's folder back to the resume point.
func (s *session) rewindFolder() (run.Checkpoint, error) {
	s.job.Resume = "auto" // config.yaml must not send the next resume back here
	if s.resumeStep > 0 {
		return s.run.RewindTo(s.resumeStep, s.restoreState, s.console.notice)
	}
	return s.run.Rewind(s.restoreState, s.console.notice)
}

func refuseTRLs(checkpoint string) error {
	if _, err := os.Stat(filepath.Join(checkpoint, "trainer_state.json")); err != nil {
		return nil
	}
	return fmt.Errorf("resume_from_checkpoint: %s was written by TRL, whose optimiser state and data order heed can't take up. "+
		"To train on from its weights, remove the key, set model_name_or_path=%s, and choose a new output_dir", checkpoint, ui.ShellWord(checkpoint))
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(a)
	second, err2 := os.Stat(b)
	return err == nil && err2 == nil && os.SameFile(first, second)
}
