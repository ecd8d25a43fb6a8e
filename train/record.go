package train

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/run"
)

// finishStep saves, measures and logs the step just taken, as far as each is due.
func (s *session) finishStep(ctx context.Context, metrics map[string]float64) error {
	job, step := s.job, s.state.Step
	late, err := ranks.Leader(s.group, job.SaveMinutes > 0 && time.Since(s.trainingSince).Minutes() >= job.SaveMinutes)
	if err != nil {
		return err
	}
	saving := s.due(job.SaveStrategy, job.SaveSteps) || step == s.schedule.total || late
	scheduled := s.due(job.LoggingStrategy, job.LoggingSteps) || step == 1 && job.LoggingFirstStep
	logging := scheduled || saving || s.validationDue() || metrics["skipped"] > 0
	means := s.average(metrics)
	s.console.progress(step, means, logging)

	s.state.Line, s.state.Log, s.state.Measure = files.Floats(means), logging, saving
	if scheduled { // and only then, so that a save by the clock changes no other line
		s.state.Sums = nil
	}
	if saving {
		if err := s.save(); err != nil {
			return err
		}
	}
	return s.record(ctx)
}

// due reports whether the step just taken is one that a strategy names.
func (s *session) due(strategy string, steps float64) bool {
	switch strategy {
	case "steps":
		return s.state.Step%countSteps(steps, s.schedule.total) == 0
	case "epoch":
		return s.state.Step%s.method.stepsPerEpoch() == 0
	}
	return false
}

// validationDue depends on the step alone, so a checkpoint needn't say whether one is owed.
func (s *session) validationDue() bool {
	v, step := s.job.Validation, s.state.Step
	if !s.job.Validates() || step == 0 {
		return s.job.Validates() && v.OnStart
	}
	elapsed := float64(step)
	if v.Strategy == "epoch" {
		elapsed /= float64(s.method.stepsPerEpoch())
	}
	return elapsed >= v.Delay && (step == s.schedule.total || s.due(v.Strategy, cmp.Or(v.Steps, s.job.LoggingSteps)))
}

// average adds a step's metrics to the running sums, and returns its line: as in TRL, the means since logging was last due.
// A skipped step is in no mean, and its line is its own.
func (s *session) average(metrics map[string]float64) map[string]float64 {
	if metrics["skipped"] > 0 {
		return metrics
	}
	if s.state.Sums == nil {
		s.state.Sums = map[string][2]float64{}
	}
	latest := []string{"grad_norm", "learning_rate", "num_tokens", "epoch"}
	for key, value := range metrics {
		if sum := s.state.Sums[key]; finite(value) && !slices.Contains(latest, key) {
			s.state.Sums[key] = [2]float64{sum[0] + value, sum[1] + 1}
		}
	}
	line := maps.Clone(metrics)
	for key, sum := range s.state.Sums {
		line[key] = sum[0] / sum[1]
	}
	return line
}

// record logs the current step and, at a checkpoint, writes the run's report.
func (s *session) record(ctx context.Context) error {
	if err := s.log(ctx); err != nil {
		return err
	}
	if s.state.Step == s.savedStep && s.savedStep > 0 {
		s.report()
	}
	return nil
}

// report can fail without harm to the run, since heed compare makes the same page from the folder.
func (s *session) report() {
	if !s.group.Leads() {
		return
	}
	if err := report.WriteRun(s.run.Path()); err != nil {
		s.console.notice("report.html was not written: " + err.Error())
	}
}

// log writes the current step's line to metrics.jsonl, unless it is there already.
func (s *session) log(ctx context.Context) error {
	if !s.state.Log || s.logged >= s.state.Step {
		return nil
	}
	line := &run.Line{Step: s.state.Step}
	for name, x := range s.state.Line {
		line.Set(name, float64(x))
	}
	if s.validationDue() {
		if err := s.validate(ctx, line); err != nil {
			return err
		}
	}
	if s.state.Measure {
		defer func() { s.trainingSince = time.Now() }() // or a slow measurement would make the next save due at once
		if err := s.measure(ctx, line); err != nil {
			return err
		}
	}
	if line.Len() == 0 || !s.group.Leads() {
		return nil
	}
	defer s.trackers.Update()
	return s.run.Log(*line)
}

func (s *session) validate(ctx context.Context, line *run.Line) error {
	metrics, err := s.method.validate(ctx)
	if err != nil {
		return err
	}
	line.SetAll("", metrics)
	line.Set("eval_num_tokens", float64(s.state.Tokens)) // as in TRL, those trained on
	for _, key := range []string{"eval_reward", "eval_loss"} {
		if value, ok := metrics[key]; ok {
			s.console.notice(fmt.Sprintf("step %d: %s %.4f", s.state.Step, key, value))
			break
		}
	}
	return nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// countSteps turns warmup_steps, logging_steps, eval_steps or save_steps into a number of steps.
// As in TRL, a value under 1 is a fraction of the run's total, rounded up.
func countSteps(value float64, total int) int {
	if value < 1 {
		return int(math.Ceil(value * float64(total)))
	}
	return int(value)
}
