package train

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model"
)

// A method is what SFT and GRPO do differently. Everything else is the session's.
type method interface {
	stepsPerEpoch() int
	// accumulate adds to grads this rank's part of the gradient of the next update's loss. Its result is the whole update's.
	accumulate(ctx context.Context, grads model.Tensors) (*batchResult, error)
	// probeSet is what each checkpoint is measured on.
	probeSet(ctx context.Context) (*corpus.ProbeSet, error)
	// validate measures the validation split, and returns TRL's eval_ metrics.
	validate(ctx context.Context) (map[string]float64, error)
	// files gives the writer of each file that the method adds to a checkpoint, and restore reads them back.
	files() map[string]func(io.Writer) error
	restore(checkpoint string) error
}

// batchResult is what a method found in one update's batch.
type batchResult struct {
	metrics map[string]float64 // with loss
	tokens  int
	rows    []string // where the batch came from, for messages
}

func (s *session) loop(ctx context.Context) error {
	if err := s.record(ctx); err != nil { // step 0's probe, or a line that a kill came too early for
		return err
	}
	s.console.start(s.state.Step, s.schedule.total)
	for s.state.Step < s.schedule.total {
		metrics, err := s.update(ctx)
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
	return s.reportTraffic()
}

// errNonFinite marks a stop that left the weights and the optimiser as they were before the step.
var errNonFinite = errors.New("is not finite")

// errOutage marks a failure in play, as of an environment or a reward program, which leaves the weights those of a whole step.
var errOutage = errors.New("play failed")

type outage struct{ error }

func (o outage) Unwrap() []error { return []error{o.error, errOutage} }

// update takes one step, and returns its metrics, which describe the model before it.
func (s *session) update(ctx context.Context) (map[string]float64, error) {
	defer s.console.timeStep()()
	defer func(before time.Duration) { s.waited += s.group.Waited - before }(s.group.Waited)
	grads, err := s.beginUpdate()
	if err != nil {
		return nil, err
	}
	defer grads.Free()
	batch, err := s.method.accumulate(ctx, grads)
	if err != nil {
		return nil, err
	}
	if err := s.shards.sum(grads); err != nil {
		return nil, err
	}
	if err := s.optimiser.applyMask(grads); err != nil {
		return nil, err
	}
	norm, err := globalNorm(s.group, s.device, grads)
	if err != nil {
		return nil, err
	}
	metrics, rate := batch.metrics, s.schedule.at(s.state.Step)

	sum := metrics["loss"] + norm
	if s.diverged = math.IsNaN(sum) || math.IsInf(sum, 0); s.diverged {
		metrics["skipped"] = 1
		err = s.skip(batch.rows, metrics["loss"], norm)
	} else {
		s.state.InARow = 0
		if err = s.optimiser.step(s.policy.Weights, grads, norm, rate, s.state.Step+1-s.state.Skipped); err == nil {
			err = s.shards.spread(s.policy.Weights)
		}
	}
	if err != nil {
		return nil, err
	}

	s.state.Step++
	s.state.Tokens += batch.tokens
	s.console.tokens += batch.tokens
	metrics["grad_norm"], metrics["learning_rate"], metrics["num_tokens"] = norm, rate, float64(s.state.Tokens)
	metrics["epoch"] = float64(s.state.Step) / float64(s.method.stepsPerEpoch())
	return metrics, nil
}

// skip counts a step that is not finite or, if the job can't go on past it, returns an error that names its rows.
func (s *session) skip(rows []string, loss, norm float64) error {
	const mostInARow = 20 // by then it is the weights that are broken, not the rows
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
