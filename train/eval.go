package train

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/ui"
)

// evaluation is what a session needs to let its model act.
type evaluation struct {
	worlds   *play.Worlds
	suite    *eval.Suite
	renderer *render.Renderer
}

// prepareEvaluation loads the job's games and checks that they can be put to the model.
func (s *session) prepareEvaluation(ctx context.Context) (err error) {
	if s.suite, err = eval.Load(ctx, s.job, s.worlds, s.console.notice); err != nil {
		return ui.Wrong(err)
	}
	if s.renderer, err = corpus.NewRenderer(s.job, s.tokenizer, s.base.Config.ContextLength); err != nil {
		return ui.Wrong(err)
	}
	if err := agent.Check(ctx, s.renderer, s.job, s.suite.Episodes()); err != nil {
		return ui.Wrong(err)
	}
	return errors.Join(play.Pin(s.job), makeAbsolute(&s.job.Probe.Paraphrases))
}

// measureSuccess plays the eval section's games, adds their metrics to line, and writes their transcripts.
// SFT leaves out step 0: a model that is not yet trained plays every game to the step limit, at many times a checkpoint's cost.
func (s *session) measureSuccess(ctx context.Context, line map[string]any) error {
	step := s.state.Step
	if step == 0 && s.job.Method == "sft" || s.job.Eval.LastStepOnly && step != s.schedule.total {
		return nil
	}
	metrics, err := s.suite.Play(ctx, agent.New(s.policy, s.renderer, s.job), s.working(step),
		func(name string, text []byte) error {
			return s.write(fmt.Sprintf("eval/step-%d/%s", step, name), text)
		})
	if err != nil {
		return err
	}
	maps.Copy(line, metrics)
	for _, split := range slices.Sorted(maps.Keys(s.job.Eval.Games)) {
		if won, played := metrics["eval/"+split+"/success"].(float64); played {
			s.console.notice(fmt.Sprintf("step %d: won %.1f%% of %s, acting: %s", step, 100*won, split, agent.Way(s.job.Eval.Decoding, s.job.Eval.Temperature)))
		}
	}
	return nil
}
