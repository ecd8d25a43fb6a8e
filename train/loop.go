package train

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heed/heed/internal/measure/probe"
)

// A method is what SFT and GRPO do differently. Everything else is the session's.
type method interface {
	stepsPerEpoch() int
	// update takes the next step, and returns its metrics.
	update(ctx context.Context) (map[string]float64, error)
	// probeSet is what each checkpoint is measured on.
	probeSet(ctx context.Context) (*probe.Set, error)
	// validate measures the validation split, and returns TRL's eval_ metrics.
	validate(ctx context.Context) (map[string]float64, error)
	// files gives the writer of each file that the method adds to a checkpoint, and restore reads them back.
	files() map[string]func(io.Writer) error
	restore(checkpoint string) error
}

func (s *session) loop(ctx context.Context) error {
	if err := s.record(ctx); err != nil { // step 0's probe, or a line that a kill came too early for
		return err
	}
	s.console.start(s.state.Step, s.schedule.total, s.device.Compiling)
	for s.state.Step < s.schedule.total {
		metrics, err := s.timedUpdate(ctx)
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

func (s *session) timedUpdate(ctx context.Context) (map[string]float64, error) {
	defer s.console.timeStep()()
	defer func(before time.Duration) { s.waited += s.group.Waited - before }(s.group.Waited)
	return s.method.update(ctx)
}

// errOutage marks a failure in play, as of an environment or a reward program, which leaves the weights those of a whole step.
var errOutage = errors.New("play failed")

type outage struct{ error }

func (o outage) Unwrap() []error { return []error{o.error, errOutage} }
