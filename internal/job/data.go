package job

import (
	"context"
	"fmt"
	"math"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
)

// readData reads and fingerprints what the job trains on.
func (j *Job) readData(ctx context.Context) (err error) {
	j.worlds = play.Open(j.Config, j.options.Notify)
	for name, g := range j.options.Games {
		j.worlds.Add(name, g.N, g.NewEnv)
	}
	if j.Renderer, err = corpus.NewRenderer(j.Config, j.Tokenizer, j.Shape.ContextLength); err != nil {
		return err
	}
	if j.Config.Method == "grpo" {
		return j.readRollouts(ctx)
	}
	if j.Corpus, err = corpus.Load(ctx, j.Config, j.Tokenizer, j.Shape.ContextLength); err != nil {
		return err
	}
	j.recorded.Fingerprints[dataPrint] = j.Corpus.Fingerprint()
	j.Notices = append(j.Notices, j.Corpus.Notices()...)
	return nil
}

func (j *Job) readRollouts(ctx context.Context) (err error) {
	config := j.Config
	if j.Rollouts, err = rollout.Load(ctx, config, j.worlds); err != nil {
		return err
	}
	if err := j.Rollouts.Check(ctx, agent.Learner(nil, j.Renderer, config)); err != nil {
		return err
	}
	if j.Scorer, err = reward.Open(ctx, config, j.Rollouts.Scored(), j.options.Rewards); err != nil {
		return err
	}
	j.recorded.Fingerprints[dataPrint] = j.Rollouts.Fingerprint
	j.Notices = append(j.Notices, j.Rollouts.Notices...)

	if config.Probe.Dataset != "" && config.Probe.Episodes > 0 {
		var notices []string
		if j.ProbeSet, notices, err = corpus.LoadProbeSet(ctx, config, config.Probe.Episodes, j.Tokenizer, j.Shape.ContextLength); err != nil {
			return fmt.Errorf("probe.dataset: %w", err)
		}
		j.recorded.Fingerprints[dataPrint] += j.ProbeSet.Fingerprint()
		j.Notices = append(j.Notices, notices...)
	}
	return nil
}

// readEvaluation loads the eval section's games and file, and checks that they can be put to the model.
func (j *Job) readEvaluation(ctx context.Context) (err error) {
	if j.Suite, err = eval.Load(ctx, j.Config, j.worlds, j.options.Notify); err != nil {
		return err
	}
	if j.Config.Eval.Dataset != "" {
		if j.TestSet, err = OpenTestSet(ctx, j.Config, j.Tokenizer, j.Shape.ContextLength, j.options); err != nil {
			return fmt.Errorf("eval.dataset: %w", err)
		}
	}
	return agent.Check(ctx, j.Renderer, j.Config, j.Suite.Episodes())
}

// TotalSteps is how many updates the job asks for, if an epoch has so many.
func (j *Job) TotalSteps(perEpoch int) int {
	if j.Config.MaxSteps > 0 {
		return j.Config.MaxSteps
	}
	return int(math.Ceil(j.Config.NumTrainEpochs * float64(perEpoch)))
}
