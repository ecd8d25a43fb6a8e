package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/run/track"
	"github.com/heed/heed/internal/ui"
)

const configFile = "config.yaml"

// session is one process's part of a run.
type session struct {
	inputs
	evaluation
	job     *configs.Job
	options options
	console *console
	group   *ranks.Group
	run     *run.Run // nil on every rank but 0

	trackers *track.Trackers

	device *device.Device
	parameters
	method   method
	schedule schedule

	state         state
	resumeStep    int           // of the checkpoint that the job names; 0: the newest
	diverged      bool          // the last step tried was not finite
	savedStep     int           // of the newest checkpoint; step 0 needs none
	logged        int           // the last step that metrics.jsonl had when the session began
	trainingSince time.Time     // the end of the last save and its measurements
	waited        time.Duration // in steps, for other ranks
}

// openSession brings a job to the point where its next step can be taken. Nothing is written until every input has been checked.
func openSession(ctx context.Context, given *configs.Job, o options) (_ *session, err error) {
	if err := given.Validate(); err != nil {
		return nil, ui.Wrong(err)
	}
	job, console := *given, newConsole(o.log)
	s := &session{job: &job, options: o, console: console, group: ranks.From(ctx)}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()

	tracked := s.job
	if !s.group.Leads() {
		tracked = configs.Default()
	}
	if s.trackers, err = track.New(tracked, console.notice); err != nil {
		return nil, ui.Wrong(err)
	}
	past, err := s.claimFolder()
	if err != nil {
		return nil, err
	}
	job.Processes = cmp.Or(job.Processes, s.group.Size)
	s.worlds, s.method = play.Open(s.job, console.notice), &supervised{session: s}
	for name, g := range o.games {
		s.worlds.Add(name, g.n, g.newEnv)
	}
	if job.Method == "grpo" {
		s.method = &reinforced{session: s}
	}
	if err := s.readInputs(ctx, past.Recorded); err != nil {
		return nil, err
	}
	if err := s.prepareEvaluation(ctx); err != nil {
		return nil, err
	}
	runtime, err := xla.Open(ctx, xla.Options{Device: job.Device, Plugin: job.Plugin, Notify: console.notice})
	if err != nil {
		return nil, ui.WrongIfMissing(err)
	}
	s.device = runtime.Kernels
	options := model.OptionsFor(runtime.Device == xla.CUDA, job.BF16)
	job.BF16, options.Recompute = &options.BF16, job.ActivationCheckpointing
	s.recorded.Versions = runtime.Versions()
	job.Recorded = s.recorded
	s.announce(given, runtime.Device)

	if err := s.checkSameJob(); err != nil {
		return nil, err
	}
	checkpoint, err := s.openFolder(past)
	if err != nil {
		return nil, err
	}
	s.savedStep, s.trainingSince = s.state.Step, time.Now()
	s.schedule = schedule{s.job, s.state.Warmup, s.totalSteps()}
	if checkpoint != "" {
		if err := s.method.restore(checkpoint); err != nil {
			return nil, err
		}
	}
	return s, s.loadWeights(ctx, checkpoint, options)
}

// claimFolder locks the run that the job resumes, and returns that run's job. For a new run
// it only checks that the folder is free, and returns an empty job.
func (s *session) claimFolder() (past *configs.Job, err error) {
	dir := s.job.OutputDir
	if s.resumeStep, err = resumePoint(s.job); err != nil {
		return nil, ui.Wrong(err)
	}
	if s.job.Resume == "" || !run.IsRun(dir) {
		return &configs.Job{}, ui.Wrong(run.Check(dir))
	}
	if s.group.Leads() {
		if s.run, err = run.Open(dir); err != nil {
			return nil, ui.Wrong(err)
		}
	}
	if past, err = configs.Load(filepath.Join(dir, configFile), nil); err != nil {
		return nil, err
	}
	if past.Recorded == nil {
		return nil, fmt.Errorf("%s has no heed: section, without which a resume can't tell whether data and model are the same. "+
			"Put the section back if it was deleted; a folder that heed probe left has no training to resume", filepath.Join(dir, configFile))
	}
	s.job.BF16, s.job.MaxLength = cmp.Or(s.job.BF16, past.BF16), cmp.Or(s.job.MaxLength, past.MaxLength)
	past.Processes = cmp.Or(past.Processes, 1) // an earlier heed had only one, and no such key
	s.job.Processes = cmp.Or(s.job.Processes, past.Processes)
	s.inheritAdapter(past)
	if changes := s.job.Changed(past); len(changes) > 0 {
		return nil, ui.Wrong(fmt.Errorf("can't resume %s with settings that would change what it has done:\n  %s\nPut them back, or start a new run in another output_dir",
			dir, strings.Join(changes, "\n  ")))
	}
	return past, nil
}

func (s *session) announce(given *configs.Job, deviceName string) {
	precision := "float32"
	if *s.job.BF16 {
		precision = "bf16"
	}
	s.console.notice(fmt.Sprintf("%s on %s in %s, into %s", given.Model, deviceName, precision, given.OutputDir))
	for _, line := range slices.Concat(given.Notes(), s.method.notices(), s.launchNotice()) {
		s.console.notice(line)
	}
	if s.job.Scheduler == "constant" && s.job.WarmupSteps > 0 {
		s.console.notice("warmup_steps has no effect with lr_scheduler_type: constant, as in TRL; constant_with_warmup uses it")
	}
}

func (s *session) totalSteps() int {
	if s.job.MaxSteps > 0 {
		return s.job.MaxSteps
	}
	return int(math.Ceil(s.job.NumTrainEpochs * float64(s.method.stepsPerEpoch())))
}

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
func (s *session) rewind(past *configs.Job) (checkpoint string, err error) {
	was, now := past.Recorded, s.recorded
	for _, name := range []string{"model", "tokenizer", "reference", "data", maskPrint} {
		if was.Fingerprints[name] != now.Fingerprints[name] {
			return "", ui.Wrong(fmt.Errorf("can't resume %s: the %s has changed since the run began (fingerprint %q, now %q). Put the original back or name its new path, or start a new run in another output_dir",
				s.run.Path(), name, was.Fingerprints[name], now.Fingerprints[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now.Versions)) {
		if was.Versions[name] != now.Versions[name] {
			s.console.notice(fmt.Sprintf("%s was %q and is now %q, so results may differ from an unbroken run's by rounding", name, was.Versions[name], now.Versions[name]))
		}
	}

	newest, err := s.rewindFolder()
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
		return ui.Wrong(fmt.Errorf("%s is at step %d, past the %d that the job asks for; raise max_steps or num_train_epochs", s.run.Path(), s.state.Step, total))
	}
	return err
}

// close releases whatever the session came to hold.
func (s *session) close() (err error) {
	s.console.clear()
	s.parameters.free()
	if s.method != nil {
		err = errors.Join(s.method.close(), s.worlds.Close())
	}
	if s.run != nil {
		err = errors.Join(err, s.run.Close())
	}
	return err
}
