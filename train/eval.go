package train

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/run"
)

// measureSuccess plays the eval section's games and scores its file, adds their metrics to line, and writes what the model said.
// SFT leaves out step 0: a model that is not yet trained plays every game to the step limit, at many times a checkpoint's cost.
func (s *session) measureSuccess(ctx context.Context, line *run.Line) error {
	step := s.state.Step
	if step == 0 && s.job.Method == "sft" || s.job.Eval.LastStepOnly && step != s.schedule.total {
		return nil
	}
	if err := s.scoreTestSet(ctx, line); err != nil {
		return err
	}
	guide := s.inputs.Guide()
	player := job.Agent(s.job, s.policy, s.inputs.Renderer).Guided(guide)
	metrics, err := s.inputs.Suite.Guided(player).Play(ctx, player, s.working(step),
		func(name string, text []byte) error {
			return s.write(run.EvalFile(step, name), text)
		})
	if err != nil {
		return err
	}
	line.Merge(metrics)
	for _, split := range slices.Sorted(maps.Keys(s.job.Eval.Games)) {
		if won, played := metrics.Number("eval/" + split + "/success"); played {
			s.console.notice(fmt.Sprintf("step %d: won %.1f%% of %s, acting: %s", step, 100*won, split,
				guide.Way(s.job.Eval.Decoding, s.job.Eval.Temperature)))
		}
	}
	return nil
}

func (s *session) scoreTestSet(ctx context.Context, line *run.Line) error {
	if s.inputs.TestSet == nil {
		return nil
	}
	step := s.state.Step
	scores, err := s.inputs.TestSet.Score(ctx, s.policy, s.inputs.Guide(), s.group, s.working(step))
	if err != nil {
		return err
	}
	scores.AddTo(line)
	s.console.notice(fmt.Sprintf("step %d: on eval.dataset, %s", step, scores))
	return s.write(run.EvalFile(step, eval.PredictionsFile), scores.Predictions)
}
