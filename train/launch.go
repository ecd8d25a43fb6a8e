package train

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/ranks/launcher"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// onEachDevice runs work as a rank for each of this process's devices, in one group with those of any other processes of the launch.
func onEachDevice(ctx context.Context, config *configs.Job, log io.Writer, work func(*ranks.Group) error) error {
	launch := launcher.Find()
	if launch.Rank > 0 {
		log = io.Discard
	}
	devices, unplaced := job.TakeDevices(ctx, config, launch, newConsole(log).notice)
	g, err := ranks.Join(launch, ui.ErrWrong, context.Canceled, context.DeadlineExceeded, env.ErrDown, errOutage, errNonFinite,
		reward.ErrMisaligned)
	if err != nil {
		return ui.Wrong(err)
	}
	if err = g.Settle(unplaced); err == nil {
		err = g.Split(devices, work)
	}
	g.Leave() // not deferred: it waits for the others, so a process that panicked would never die, nor they hear of it
	return err
}

// openInputs has the first rank of a process open the job before its others, which then share its downloads and its data.
func (s *session) openInputs(ctx context.Context, given *configs.Job, o options) (err error) {
	open := func(first *job.Job) (_ *job.Job, err error) {
		s.inputs, err = job.Open(ctx, given, job.Options{
			Group: s.group, First: first, Notify: s.console.notice, Games: o.games, Rewards: o.rewards,
		})
		return s.inputs, err
	}
	first, err := ranks.Once(s.group, func() (*job.Job, error) { return open(nil) })
	if err == nil && s.inputs == nil {
		_, err = open(first)
	}
	return err
}

// checkSameJob holds this rank's settings and inputs against rank 0's. Ranks that differ would train nonsense, or wait for ever.
func (s *session) checkSameJob() error {
	config, err := s.job.YAML()
	if err != nil {
		return err
	}
	mine := strings.Split(string(config), "\n")
	first, err := ranks.Leader(s.group, mine)
	if err != nil {
		return err
	}
	if slices.Equal(mine, first) {
		return s.group.Barrier() // rank 0 hears of a difference before it makes the folder
	}
	beyond := func(lines, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
	}
	return ui.Wrong(errors.New("the processes of a launch share one job, but this rank has\n" + beyond(mine, first) +
		"\nwhere rank 0 has\n" + beyond(first, mine) +
		"\nGive all the same command and files, or launch different jobs apart"))
}

// start is where rank 0 found the run.
type start struct {
	Checkpoint   string // "" at step 0
	Logged       int
	Log, Measure bool
}

// openFolder has rank 0 begin the run or rewind it, and the others follow. It returns the checkpoint to load, if there is one.
func (s *session) openFolder() (checkpoint string, err error) {
	var at start
	if s.group.Leads() {
		if s.run == nil {
			err = s.begin()
		} else {
			checkpoint, err = s.rewind()
		}
		if err != nil {
			return "", err
		}
		at = start{checkpoint, s.run.Logged(), s.state.Log, s.state.Measure}
	}
	if at, err = ranks.Leader(s.group, at); err != nil {
		return "", err
	}
	if s.logged = at.Logged; !s.group.Leads() {
		if err := s.restoreState(run.Checkpoint{Dir: at.Checkpoint}); err != nil {
			return "", fmt.Errorf("every rank must see output_dir: %w", err)
		}
		s.state.Log, s.state.Measure = at.Log, at.Measure
	}
	return at.Checkpoint, nil
}

// write puts a file in the run's folder, on rank 0.
func (s *session) write(name string, text []byte) error {
	if !s.group.Leads() {
		return nil
	}
	return s.run.WriteFile(name, text)
}

// launchNotice says how the ranks share an update, if there are several or the run began with several.
func (s *session) launchNotice() []string {
	job := s.job
	if s.group.Size == 1 && job.Processes == 1 {
		return nil
	}
	return []string{fmt.Sprintf("an update takes %d episodes (per_device_train_batch_size %d, gradient_accumulation_steps %d, "+
		"num_processes %d); devices that share it: %d",
		job.UpdateSize(), job.BatchSize, job.Accumulation, job.Processes, s.group.Size)}
}

// reportTraffic says what share of the steps' time went to the ranks' working together, as a mean over the ranks.
func (s *session) reportTraffic() error {
	busy, exchanging, waiting := s.console.busy.Seconds(), s.shards.exchanging.Seconds(), s.waited.Seconds()
	err := s.group.Add(&busy, &exchanging, &waiting)
	if err == nil && s.group.Size > 1 && busy > 0 {
		s.console.notice(fmt.Sprintf("of the steps' time, %.1f%% went to exchanging gradients and weights, "+
			"and %.1f%% to waiting for the slowest rank", 100*exchanging/busy, 100*waiting/busy))
	}
	return err
}
