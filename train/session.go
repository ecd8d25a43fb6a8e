package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/run/track"
	"github.com/heed/heed/internal/ui"
)

// session is one rank's part of a run.
type session struct {
	inputs  *job.Job
	job     *configs.Job // the inputs' config
	console *console
	group   *ranks.Group
	run     *run.Run // nil on every rank but 0

	trackers *track.Trackers

	device *device.Device
	parameters
	method   method
	schedule schedule

	state         state
	diverged      bool          // the last step tried was not finite
	savedStep     int           // of the newest checkpoint; step 0 needs none
	logged        int           // the last step that metrics.jsonl had when the session began
	trainingSince time.Time     // the end of the last save and its measurements
	waited        time.Duration // in steps, for other ranks
}

// openSession brings a job to the point where its next step can be taken. Nothing is written until every input has been checked.
// The caller closes the session even after an error, once the ranks have settled that.
func openSession(ctx context.Context, group *ranks.Group, given *configs.Job, o options) (s *session, err error) {
	s = &session{console: newConsole(o.log), group: group}
	if job.Resumes(given) && s.group.Leads() { // first, so that a run which is in use is refused at once
		if s.run, err = run.Open(given.OutputDir); err != nil {
			return s, ui.Wrong(err)
		}
	}
	if err := s.openInputs(ctx, given, o); err != nil {
		return s, err
	}
	s.job, s.trackers, s.device = s.inputs.Config, s.inputs.Trackers, s.inputs.Runtime.Kernels
	if group.Devices > 1 {
		s.device = s.device.Peer(group.Device())
	}
	if s.method = (&sft{s, s.inputs.Corpus}); s.job.Method == "grpo" {
		s.method = newGRPO(s)
	}
	s.announce(given)

	if err := s.checkSameJob(); err != nil {
		return s, err
	}
	checkpoint, err := s.openFolder()
	if err != nil {
		return s, err
	}
	s.savedStep, s.trainingSince = s.state.Step, time.Now()
	s.schedule = schedule{s.job, s.state.Warmup, s.totalSteps()}
	if checkpoint != "" {
		if err := s.method.restore(checkpoint); err != nil {
			return s, err
		}
	}
	return s, s.loadWeights(ctx, checkpoint, s.inputs.ModelOptions)
}

func (s *session) announce(given *configs.Job) {
	precision := "float32"
	if *s.job.BF16 {
		precision = "bf16"
	}
	devices := s.inputs.Runtime.Device
	if n := s.group.Devices; n > 1 && devices == xla.CPU {
		devices = fmt.Sprintf("%d virtual devices, which share one cpu,", n)
	} else if n > 1 {
		devices = fmt.Sprintf("%d %s devices", n, devices)
	}
	s.console.notice(fmt.Sprintf("%s on %s in %s, into %s", given.Model, devices, precision, given.OutputDir))
	for _, line := range slices.Concat(s.inputs.Notices, s.launchNotice()) {
		s.console.notice(line)
	}
	if s.job.Scheduler == "constant" && s.job.WarmupSteps > 0 {
		s.console.notice("warmup_steps has no effect with lr_scheduler_type: constant, as in TRL; constant_with_warmup uses it")
	}
}

func (s *session) totalSteps() int { return s.inputs.TotalSteps(s.method.stepsPerEpoch()) }

func (s *session) firstState() state {
	return state{Format: stateFormat, Warmup: countSteps(s.job.WarmupSteps, s.totalSteps()), Log: true, Measure: true}
}

func (s *session) begin() error {
	config, err := s.job.YAML()
	if err != nil {
		return err
	}
	s.state = s.firstState()
	s.run, err = run.Create(s.job.OutputDir, config)
	if errors.Is(err, run.ErrExists) || errors.Is(err, run.ErrLocked) {
		return ui.Wrong(err)
	}
	return err
}

// rewind takes the run back to the checkpoint that it resumes from, and returns that, or "" if it must start over.
func (s *session) rewind() (checkpoint string, err error) {
	var newest run.Checkpoint
	if step := s.inputs.ResumeStep; step > 0 {
		newest, err = s.run.RewindTo(step, s.restoreState, s.console.notice)
	} else {
		newest, err = s.run.Rewind(s.restoreState, s.console.notice)
	}
	if err != nil {
		return "", err
	}
	s.console.notice("Resuming from " + cmp.Or(newest.Dir, "the start: the run has no checkpoint"))
	if s.state.Step == s.totalSteps() && !s.state.Measure { // the run now ends where it was once stopped, unmeasured
		s.state.Log, s.state.Measure = true, true
		if err := s.run.Unlog(s.state.Step); err != nil {
			return "", err
		}
	}
	config, err := s.job.YAML()
	if err != nil {
		return "", err
	}
	return newest.Dir, s.run.SetConfig(config)
}

func (s *session) restoreState(c run.Checkpoint) (err error) {
	if s.state = s.firstState(); c.Dir != "" {
		s.state, err = readState(c.Dir)
	}
	if total := s.totalSteps(); err == nil && total < s.state.Step {
		return ui.Wrong(fmt.Errorf("%s is at step %d, past the %d that the job asks for; raise max_steps or num_train_epochs", s.run.Path(),
			s.state.Step, total))
	}
	return err
}

// close releases whatever the session came to hold.
func (s *session) close() (err error) {
	s.console.clear()
	s.parameters.free()
	if s.inputs != nil {
		err = s.inputs.Close()
	}
	if s.run != nil {
		err = errors.Join(err, s.run.Close())
	}
	return err
}
