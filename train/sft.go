// Package train runs fine-tuning jobs.
//
// [SFT] starts a job and [Resume] takes one up again. Both write a run folder (see docs/checkpoints.md), and a run that is
// stopped or killed at any moment ends, once resumed, with the same bits as one that wasn't: a batch is a function
// of the seed and the step, and everything else that the next step depends on is in the checkpoint.
package train

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/corpus"
	"github.com/heed/heed/internal/request"
	"github.com/heed/heed/internal/rundir"
	"github.com/heed/heed/internal/track"
)

// SFT runs a supervised job to its end, writing progress and notices to log.
// When ctx is done it drops the step in hand, saves a checkpoint, and returns an error that matches ctx's.
func SFT(ctx context.Context, job *configs.Job, log io.Writer) error {
	s, err := openSession(ctx, job, newConsole(log))
	if err != nil {
		return err
	}
	s.trackers.Start(s.run.Logged())
	err = s.stop(s.loop(ctx))
	switch {
	case err == nil:
		s.trackers.Close(track.Finished)
	case ctx.Err() != nil:
		s.trackers.Close(track.Stopped)
	default:
		s.trackers.Close(track.Failed)
	}
	return errors.Join(err, s.close())
}

// Resume goes on with the run in dir from its newest whole checkpoint.
// The overrides, each "key=value", may change anything but what the run has already done.
func Resume(ctx context.Context, dir string, overrides []string, log io.Writer) error {
	if !rundir.IsRun(dir) {
		return request.Wrong(fmt.Errorf("%s is not a run folder; name the job's output_dir, not a checkpoint in it, or, if the job never began to train, start it again", dir))
	}
	job, err := configs.Load(filepath.Join(dir, configFile), overrides)
	if err != nil {
		return request.Wrong(err)
	}
	for _, override := range overrides {
		if strings.HasPrefix(override, "output_dir=") {
			return request.Wrong(errors.New("a resumed run stays in its folder; to go on elsewhere, copy the folder and resume the copy"))
		}
	}
	job.OutputDir, job.Resume = dir, "auto"
	return SFT(ctx, job, log)
}

func (s *session) loop(ctx context.Context) error {
	if err := s.record(ctx); err != nil { // step 0's probe, or a line that a kill came too early for
		return err
	}
	s.console.start(s.state.Step, s.schedule.total)
	for s.state.Step < s.schedule.total {
		batch, err := s.corpus.Batch(s.state.Step)
		if err != nil {
			return err
		}
		metrics, err := s.update(ctx, batch)
		if err != nil {
			return err
		}
		if err := s.finishStep(ctx, metrics); err != nil {
			return err
		}
	}
	if s.state.Skipped > 0 {
		s.console.notice(fmt.Sprintf("%d of the %d steps were not finite, and made no update", s.state.Skipped, s.state.Step))
	}
	return nil
}

// errNonFinite marks a stop that left the weights and the optimiser as they were before the step.
var errNonFinite = errors.New("is not finite")

// update takes one step, and returns its metrics, which describe the model before it.
func (s *session) update(ctx context.Context, batch []corpus.Example) (map[string]float64, error) {
	defer s.console.timeStep()()
	grads, err := s.policy.Zeros()
	if err != nil {
		return nil, err
	}
	defer grads.Free()
	tally, err := s.objective.accumulate(ctx, batch, grads)
	if err != nil {
		return nil, err
	}
	norm, err := globalNorm(s.device, grads)
	if err != nil {
		return nil, err
	}
	metrics, rate := tally.metrics(s.job.Perturbation.Weight), s.schedule.at(s.state.Step)

	sum := metrics["loss"] + norm
	if s.diverged = math.IsNaN(sum) || math.IsInf(sum, 0); s.diverged {
		metrics["skipped"] = 1
		err = s.skip(batch, metrics["loss"], norm)
	} else {
		s.state.InARow = 0
		err = s.optimiser.step(s.policy.Weights, grads, norm, rate, s.state.Step+1-s.state.Skipped)
	}
	if err != nil {
		return nil, err
	}

	s.state.Step++
	s.state.Tokens += tally.read
	s.console.tokens += tally.read
	metrics["grad_norm"], metrics["learning_rate"], metrics["num_tokens"] = norm, rate, float64(s.state.Tokens)
	metrics["epoch"] = float64(s.state.Step) / float64(s.corpus.StepsPerEpoch())
	return metrics, nil
}

// skip counts a step that is not finite or, if the job can't go on past it, returns an error that names its rows.
func (s *session) skip(batch []corpus.Example, loss, norm float64) error {
	const mostInARow = 20 // by then it is the weights that are broken, not the rows
	rows := make([]string, len(batch))
	for i, e := range batch {
		rows[i] = e.Where
	}
	err := fmt.Errorf("step %d %w (loss %g, gradient norm %g); its batch was %s", s.state.Step+1, errNonFinite, loss, norm, strings.Join(rows, "; "))
	if s.job.OnNonFinite != "skip" {
		return err
	}
	if s.state.InARow == mostInARow {
		return fmt.Errorf("the run has diverged: after %d skipped steps in a row, %w", mostInARow, err)
	}
	s.state.Skipped++
	s.state.InARow++
	s.console.notice("skipped: " + err.Error())
	return nil
}
