package train

import (
	"context"
	"fmt"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/run"
)

// measure adds to line all that is measured at a checkpoint, and writes the files that go with it.
func (s *session) measure(ctx context.Context, line *run.Line) error {
	step := s.state.Step
	set, err := s.method.probeSet(ctx)
	if err != nil {
		return err
	}
	if s.job.Probe.LastStepOnly && step != s.schedule.total {
		attentionOnly := *set
		attentionOnly.Trials, set = nil, &attentionOnly
	}
	asking := job.Asking(s.job, s.group, s.working(step))
	asking.Guide = s.inputs.Guide()
	measured, err := probe.Measure(ctx, s.policy, set, step, asking)
	if err != nil {
		return err
	}
	if measured.Broken {
		s.console.notice(fmt.Sprintf("step %d: the model's output is not finite, so no probe was run", step))
	}
	for name, text := range measured.Files {
		if err := s.write(name, text); err != nil {
			return err
		}
	}
	line.Merge(measured.Line)
	return s.measureSuccess(ctx, line)
}

// working returns the function that shows what is going on within a step.
func (s *session) working(step int) func(string) {
	return func(text string) { s.console.status(fmt.Sprintf("step %d: %s", step, text)) }
}
