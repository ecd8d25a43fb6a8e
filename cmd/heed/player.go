package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// loadPlayJob reads a job that plays games. If its model is from a heed run, that run fills in how the model is prompted.
func loadPlayJob(cmd *cobra.Command, source string, overrides []string) (*configs.Job, error) {
	job, err := configs.LoadToPlay(source, overrides, nil)
	if err != nil || runConfig(job.Model) == "" {
		return job, ui.Wrong(err)
	}
	trained, err := configs.Load(runConfig(job.Model), nil)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	if job, err = configs.LoadToPlay(source, overrides, trained); err != nil {
		return nil, ui.Wrong(err)
	}
	for _, change := range job.Changed(trained) {
		if slices.ContainsFunc([]string{"prompt.", "holdout.", "chat_template_kwargs"}, func(key string) bool { return strings.HasPrefix(change, key) }) {
			notifier(cmd)("not as in training: " + change)
		}
	}
	return job, nil
}

// player is a job's model, loaded and ready to act.
type player struct {
	*agent.Agent
	run.Checkpoint
	model *model.Model
}

// openPlayer loads the job's model, or its newest checkpoint, to play so many games, once it has checked that their openings can be put to it.
func openPlayer(cmd *cobra.Command, config *configs.Job, openings []*env.Episode, games int) (*player, error) {
	found, err := job.Models(cmd.Context(), config, notifier(cmd))
	if err != nil {
		return nil, err
	}
	newest := found[len(found)-1]
	opened, err := job.OpenModel(cmd.Context(), config, newest.Dir, notifier(cmd))
	if err != nil {
		return nil, err
	}
	renderer, err := corpus.NewRenderer(config, opened.Tokenizer, opened.Source.Config.ContextLength)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	if err := agent.Check(cmd.Context(), renderer, config, openings); err != nil {
		return nil, ui.Wrong(err)
	}
	notifier(cmd)(fmt.Sprintf("Playing with %s: %s prompts; acting: %s", newest.Dir, config.Prompt.Format, agent.Way(config.Eval.Decoding, config.Eval.Temperature)))
	m, err := (&job.Loader{Games: games}).Load(cmd.Context(), config, opened.Source, notifier(cmd))
	if err != nil {
		return nil, err
	}
	return &player{agent.New(m, renderer, config), newest, m}, nil
}

func (p *player) close() { p.model.Weights.Free() }

// progress returns a notifier that says something only every few seconds.
func progress(cmd *cobra.Command) func(string) {
	last := time.Now()
	return func(text string) {
		if time.Since(last) > 5*time.Second {
			last = time.Now()
			notifier(cmd)(text)
		}
	}
}
