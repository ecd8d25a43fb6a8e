package train

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/ui"
)

const (
	stateFile   = "training_state.json"
	stateFormat = 1
)

// state is what a checkpoint holds beside its tensors.
type state struct {
	Format  int `json:"format"`
	Step    int `json:"step"`
	Skipped int `json:"skipped_steps"`
	InARow  int `json:"skipped_in_a_row"`
	Tokens  int `json:"num_tokens"`
	Warmup  int `json:"warmup_steps"` // fixed at the start, so that a longer max_steps doesn't bring the warm-up back

	Sums map[string][2]float64 `json:"sums,omitempty"` // each metric's sum and count, since logging was last due

	// What metrics.jsonl is owed for this step. A checkpoint is saved before its probe is run, and a resume pays what a kill left owing.
	Line    map[string]files.Float `json:"metrics"`
	Log     bool                   `json:"log"`
	Measure bool                   `json:"measure"`
}

func readState(checkpoint string) (state, error) {
	var s state
	path := filepath.Join(checkpoint, stateFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	if s.Format != stateFormat {
		return s, fmt.Errorf("%s has format %d, and this heed reads %d; upgrade heed", path, s.Format, stateFormat)
	}
	return s, nil
}

// files names the optimiser's tensors in a checkpoint. They are safetensors files,
// under another extension because some servers load every *.safetensors in a folder as weights.
func (o *adamW) files() map[string]*model.Tensors {
	return map[string]*model.Tensors{"adam_mean.state": &o.mean, "adam_variance.state": &o.variance}
}

// save writes a checkpoint of the current step, and prunes old ones.
func (s *session) save() error {
	if err := s.shards.collect(s.optimiser.files(), s.writeCheckpoint); err != nil {
		return err
	}
	s.savedStep = s.state.Step
	return nil
}

func (s *session) writeCheckpoint(moments map[string]func(io.Writer) error) error {
	keep := s.job.SaveTotalLimit
	if s.diverged {
		keep = 0 // these weights may be the trouble, so they must not displace earlier ones
	}
	contents := s.inputs.Initial.Export(s.policy)
	small := render.New(s.inputs.Tokenizer, render.Options{TemplateKwargs: s.job.ChatTemplateKwargs}).Files()
	small[job.SettingsFile] = s.inputs.Settings
	var err error
	if small[job.TasksFile], err = s.inputs.Tasks(); err != nil {
		return err
	}
	maps.Copy(contents, moments)
	for name := range small {
		contents[name] = func(w io.Writer) error {
			_, err := w.Write(small[name])
			return err
		}
	}
	maps.Copy(contents, s.method.files())
	contents[stateFile] = func(w io.Writer) error { return files.NewEncoder(w).Encode(s.state) }
	return s.run.Save(s.state.Step, keep, contents)
}

// interrupted reports whether err comes of a signal, or of the caller's context, on any rank.
func interrupted(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// stop takes the error that ended the loop, which all ranks share. If the weights are those of a whole step, it saves them.
func (s *session) stop(cause error) error {
	switch {
	case errors.Is(cause, reward.ErrMisaligned):
		return fmt.Errorf("stopped after step %d of %d, which is not saved: %w\n"+
			"Mend the program, and go on from a checkpoint before the stray line with: heed resume %s resume_from_checkpoint=CHECKPOINT",
			s.state.Step, s.schedule.total, cause, ui.ShellWord(s.job.OutputDir))
	case interrupted(cause):
		cause = fmt.Errorf("stopped after step %d of %d (%w)\nTo go on: heed resume %s", s.state.Step, s.schedule.total, cause,
			ui.ShellWord(s.job.OutputDir))
	case errors.Is(cause, errNonFinite):
		cause = fmt.Errorf("%w\nIf those rows are at fault, go on with: heed resume %s on_non_finite=skip\n"+
			"If the run has diverged, start a new one with a lower learning_rate; "+
			"model_name_or_path may be an earlier checkpoint", cause, ui.ShellWord(s.job.OutputDir))
	case errors.Is(cause, errOutage):
		cause = fmt.Errorf("stopped after step %d of %d: %w\nOnce that is mended, go on with: heed resume %s", s.state.Step,
			s.schedule.total, cause, ui.ShellWord(s.job.OutputDir))
	default:
		return cause
	}
	if s.state.Step == s.savedStep {
		return cause
	}
	s.console.notice(fmt.Sprintf("Saving checkpoint-%d", s.state.Step))
	defer s.report()
	return errors.Join(cause, s.group.Settle(s.save()))
}
