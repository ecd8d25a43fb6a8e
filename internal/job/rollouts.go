package job

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
)

// readRollouts reads and fingerprints what GRPO plays, and starts what scores it.
func (j *Job) readRollouts(ctx context.Context) (err error) {
	config, read := j.Config, j.readGames
	if config.Dataset != "" {
		read = j.readPrompts
	}
	all, validation, err := read(ctx)
	if err != nil {
		return err
	}
	options := rolloutOptions(config)
	if options.HoldoutInherited = j.holdoutInherited; config.BeganInFormat1() { // which did not use these
		options.SameColumn, options.SwapColumn = "", ""
	}
	if j.Rollouts, err = rollout.NewSource(all, validation, options); err != nil {
		return err
	}
	if err := j.Rollouts.Check(ctx, Learner(config, nil, j.Renderer)); err != nil {
		return err
	}
	if j.Past == nil { // a run that has begun may end as it began
		if err := j.Rollouts.CheckSwaps(); err != nil {
			return err
		}
	}
	j.Notices = append(j.Notices, j.Rollouts.Notices...)

	if config.Reward.Command != nil { // so that a resume finds the program from any folder
		if config.Reward.Directory, err = filepath.Abs(config.Reward.Directory); err != nil {
			return err
		}
	}
	j.Scorer, err = reward.Open(reward.Options{Reward: config.Reward, Dataset: config.Dataset}, j.Rollouts.Scored(), j.options.Rewards)
	if err != nil {
		return err
	}

	if config.Probe.Dataset != "" && config.Probe.Episodes > 0 {
		if j.ProbeSet, err = OpenProbeSet(ctx, config, config.Probe.Episodes, j.Tokenizer, j.Shape.ContextLength); err != nil {
			return fmt.Errorf("probe.dataset: %w", err)
		}
		j.recorded.Fingerprints[dataPrint] += j.ProbeSet.Fingerprint()
		j.Notices = append(j.Notices, j.ProbeSet.Notices...)
	}
	return nil
}

func (j *Job) readGames(ctx context.Context) (all, validation *play.Set, err error) {
	if all, err = j.games.Load(ctx, j.Config.Env.Games, 0); err != nil {
		return nil, nil, fmt.Errorf("env.games: %w", err)
	}
	hash := sha256.New()
	for _, g := range all.Games {
		fmt.Fprintf(hash, "%d %q %q", g.Episode().Seed, g.Task, g.Type)
	}
	j.recorded.Fingerprints[dataPrint] = fmt.Sprintf("%x", hash.Sum(nil))
	return all, nil, nil
}

func (j *Job) readPrompts(ctx context.Context) (all, validation *play.Set, err error) {
	rows, err := loadPrompts(ctx, j.reader, corpus.Training, j.Config.Reward)
	if err != nil {
		return nil, nil, err
	}
	j.Notices, j.recorded.Fingerprints[dataPrint] = append(j.Notices, rows.Notices...), rows.Digest
	if !j.Config.Validates() {
		return rows.Set, nil, nil
	}
	test, err := loadPrompts(ctx, j.reader, corpus.Validation, j.Config.Reward)
	if err != nil {
		return nil, nil, fmt.Errorf("eval_strategy needs a validation split: %w", err)
	}
	j.Notices = append(j.Notices, test.Notices...)
	return rows.Set, test.Set, nil
}

func rolloutOptions(config *configs.Job) rollout.Options {
	o := rollout.Options{
		GRPO: config.GRPO, Seed: uint64(config.Seed), Prompts: config.Dataset != "",
		UpdateSize: config.UpdateSize(), Updates: max(1, config.GRPO.StepsPerGeneration/config.Accumulation), BatchSize: config.BatchSize,
		MaxSteps: config.Env.MaxSteps, Stepwise: config.Prompt.Format == "stepwise", Neighbours: config.Perturbation.Neighbours,
		SameColumn: config.Perturbation.SameColumn, SwapColumn: config.Perturbation.SwapColumn,
		HoldoutColumn: config.Holdout.Column, HoldoutValues: config.Holdout.Values, SkipTooLong: config.Data.OnBadRow == "skip",
	}
	if config.Probe.Dataset == "" {
		o.ProbeGames = config.Probe.Episodes
	}
	return o
}
