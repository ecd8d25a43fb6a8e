// Package train runs fine-tuning jobs.
//
// [SFT] and [GRPO] start a job and [Resume] takes one up again. All write a run folder (see docs/files.md), and a run that is
// stopped or killed at any moment ends, once resumed, with the same bits as one that wasn't: a batch is a function
// of the seed and the step, and everything else that the next step depends on is in the checkpoint.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/run/track"
	"github.com/heed/heed/internal/ui"
)

// SFT runs a supervised job to its end.
// When ctx is done it drops the step in hand, saves a checkpoint, and returns an error that matches ctx's.
func SFT(ctx context.Context, job *configs.Job, options ...Option) error {
	return runAs(ctx, "sft", job, options)
}

// GRPO runs a reinforcement-learning job to its end, and stops as [SFT] does.
func GRPO(ctx context.Context, job *configs.Job, options ...Option) error {
	return runAs(ctx, "grpo", job, options)
}

func runAs(ctx context.Context, method string, job *configs.Job, given []Option) error {
	if job.Method != method {
		return ui.Wrong(fmt.Errorf("the job's method is %q, not %s", job.Method, method))
	}
	options, err := gather(job, given)
	if err != nil {
		return ui.Wrong(err)
	}
	return onEachDevice(ctx, job, options.log, func(group *ranks.Group) error { return runRank(ctx, group, job, options) })
}

// runRank does one device's part of a job.
func runRank(ctx context.Context, group *ranks.Group, job *configs.Job, options options) (err error) {
	if !group.Leads() {
		options.log = io.Discard
	}
	s, opening := openSession(ctx, group, job, options)
	if err := group.Settle(opening); err != nil {
		return errors.Join(err, s.close())
	}
	s.trackers.Start(s.logged)
	if err = s.loop(ctx); errors.Is(err, env.ErrDown) { // in an evaluation too
		err = outage{err}
	}
	err = s.stop(group.Settle(err))
	switch {
	case err == nil:
		s.trackers.Close(track.Finished)
	case ctx.Err() != nil || interrupted(err): // the signal may have gone to another rank
		s.trackers.Close(track.Stopped)
	default:
		s.trackers.Close(track.Failed)
	}
	return errors.Join(err, s.close())
}

// Resume goes on with the run in dir from its newest whole checkpoint.
// The overrides, each "key=value", may change anything but what the run has already done.
func Resume(ctx context.Context, dir string, overrides []string, options ...Option) error {
	if !run.IsRun(dir) {
		return ui.Wrong(fmt.Errorf("%s is not a run folder; name the job's output_dir, not a checkpoint in it, "+
			"or, if the job never began to train, start it again", dir))
	}
	job, err := configs.Load(run.ConfigPath(dir), overrides)
	if err != nil {
		return ui.Wrong(err)
	}
	for _, override := range overrides {
		if strings.HasPrefix(override, "output_dir=") {
			return ui.Wrong(errors.New("a resumed run stays in its folder; to go on elsewhere, copy the folder and resume the copy"))
		}
	}
	job.OutputDir, job.Resume = dir, cmp.Or(job.Resume, "auto")
	return runAs(ctx, job.Method, job, options)
}
