package train

import (
	"context"
	"maps"
	"math"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/report"
)

// finishStep saves, measures and logs the step just taken, as far as each is due.
func (s *session) finishStep(ctx context.Context, metrics map[string]float64) error {
	step, total := s.state.Step, s.schedule.total
	due := func(every float64) bool { return step == total || step%configs.Steps(every, total) == 0 }
	saving := due(s.job.SaveSteps) || s.job.SaveMinutes > 0 && time.Since(s.trainingSince).Minutes() >= s.job.SaveMinutes
	logging := saving || due(s.job.LoggingSteps) || metrics["skipped"] > 0
	s.console.progress(step, metrics["loss"], logging)

	s.state.Line, s.state.Log, s.state.Measure = map[string]any{}, logging, saving
	addMetrics(s.state.Line, "", metrics)
	if saving {
		if err := s.save(); err != nil {
			return err
		}
	}
	return s.record(ctx)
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
	if err := report.WriteRun(s.run.Path()); err != nil {
		s.console.notice("report.html was not written: " + err.Error())
	}
}

// log writes the current step's line to metrics.jsonl, unless it is there already.
func (s *session) log(ctx context.Context) error {
	if !s.state.Log || s.run.Logged() >= s.state.Step {
		return nil
	}
	line := map[string]any{}
	maps.Copy(line, s.state.Line)
	if s.state.Measure {
		defer func() { s.trainingSince = time.Now() }() // or a slow measurement would make the next save due at once
		if err := s.measure(ctx, line); err != nil {
			return err
		}
	}
	if len(line) == 0 {
		return nil
	}
	defer s.trackers.Update()
	return s.run.Log(s.state.Step, line)
}

// addMetrics copies metrics into a line. JSON has no NaN or infinity, so those become null.
func addMetrics(line map[string]any, prefix string, metrics map[string]float64) {
	for key, value := range metrics {
		line[prefix+key] = value
		if math.IsNaN(value) || math.IsInf(value, 0) {
			line[prefix+key] = nil
		}
	}
}
