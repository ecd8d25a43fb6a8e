package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/reward"
)

// OpenTestSet reads the config's eval.dataset for a model, and checks every row. Of the options it reads
// only Notify and Rewards. The caller must close the file.
func OpenTestSet(ctx context.Context, config *configs.Job, tok *tokenizer.Tokenizer, contextLength int, o Options) (eval.File, error) {
	if _, taken := config.Eval.Games["data"]; taken {
		return nil, errors.New("eval.games has a split named data, whose figures would mix with the file's; give it another name")
	}
	if rewardsPrompts(config) {
		return openPrompts(ctx, WithResponseLimit(config, contextLength), tok, contextLength, o)
	}
	reader, err := NewReader(config, tok, contextLength)
	if err != nil {
		return nil, err
	}
	sample, err := reader.Sample(ctx, config.Eval.Dataset, config.Eval.Episodes)
	if err != nil {
		return nil, err
	}
	tellAboutTestSet(sample.Notices, o.Notify)
	rows := make([]eval.Row, len(sample.Examples))
	for i, e := range sample.Examples {
		rows[i] = eval.Row{Episode: e.Episode, Plan: e.Plan, Sequences: e.True}
	}
	return eval.NewRecorded(rows, eval.RecordedOptions{
		Tokenizer: tok, Renderer: reader.Renderer, Batch: config.Eval.BatchSize, MaxTokens: config.Eval.MaxCompletionLength,
	}), nil
}

// rewardsPrompts reports whether the config has reward functions for prompts, rather than none or those of games.
func rewardsPrompts(config *configs.Job) bool {
	funcs := config.Reward.Funcs
	ofGames := slices.Contains(funcs, "env") || slices.Contains(funcs, "stages") || config.Method == "grpo" && config.Dataset == ""
	return len(funcs) > 0 && !ofGames
}

// openPrompts may write to the config.
func openPrompts(ctx context.Context, config *configs.Job, tok *tokenizer.Tokenizer, contextLength int, o Options) (eval.File, error) {
	config.Dataset, config.Holdout, config.Eval.Decoding = config.Eval.Dataset, configs.Default().Holdout, "free"
	reader, err := NewReader(config, tok, contextLength)
	if err != nil {
		return nil, err
	}
	rows, err := reader.SamplePrompts(ctx, config.Eval.Dataset, config.Eval.Episodes)
	if err != nil {
		return nil, err
	}
	set, err := newPromptSet(rows, reader, config.Reward)
	if err != nil {
		return nil, fmt.Errorf("%w\nThe rows are taken for prompts because the job has reward_funcs; reward_funcs=null scores their "+
			"recorded steps", err)
	}
	p := &eval.Prompts{Set: set.Set, Agent: Agent(config, nil, reader.Renderer), Batch: config.Eval.BatchSize}
	if err := p.Agent.Check(ctx, set.Openings()); err != nil {
		return nil, err
	}
	tellAboutTestSet(set.Notices, o.Notify)
	if p.Scorer, err = reward.Open(reward.Options{Reward: config.Reward, Dataset: config.Dataset}, set.Set, o.Rewards); err != nil {
		return nil, err
	}
	return p, nil
}

func tellAboutTestSet(notices []string, notify func(string)) {
	for _, notice := range notices {
		notify("eval data: " + notice)
	}
}
