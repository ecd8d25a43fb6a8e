package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// loadPlayJob reads a job that plays games. If its model is from a heed run, that run fills in how the model is prompted.
func loadPlayJob(cmd *cobra.Command, source string, overrides []string) (*configs.Job, error) {
	return job.ConfigToPlay(cmd.Context(), source, overrides, cmd.Name() == "collect", notifier(cmd))
}

// player is a job's model, or its newest checkpoint.
type player struct {
	*agent.Agent // once it is loaded
	run.Checkpoint
	files *job.Model
	guide agent.Guide
	model *model.Model
}

// findPlayer checks the model's files, and loads no weights.
func findPlayer(cmd *cobra.Command, config *configs.Job) (*player, error) {
	found, err := job.Models(cmd.Context(), config, notifier(cmd))
	if err != nil {
		return nil, err
	}
	p := &player{Checkpoint: found[len(found)-1]}
	if p.files, err = job.OpenModel(cmd.Context(), config, p.Dir, notifier(cmd)); err != nil {
		return nil, err
	}
	p.guide, err = job.Guide(config, p.Dir, notifier(cmd))
	return p, err
}

// load readies the model for so many episodes, once it has checked that their openings can be put to it.
func (p *player) load(cmd *cobra.Command, config *configs.Job, openings []*env.Episode, episodes int) error {
	config = job.WithResponseLimit(config, p.files.Source.Config.ContextLength)
	renderer, err := job.NewRenderer(config, p.files.Tokenizer, p.files.Source.Config.ContextLength)
	if err != nil {
		return ui.Wrong(err)
	}
	if err := job.Agent(config, nil, renderer).Check(cmd.Context(), openings); err != nil {
		return ui.Wrong(err)
	}
	if e := config.Eval; len(openings) > 0 {
		notifier(cmd)(fmt.Sprintf("Playing with %s: %s prompts; acting: %s; responses of up to %d tokens",
			p.Dir, config.Prompt.Format, agent.Way(e.Decoding, e.Temperature, p.guide.Strength), e.MaxCompletionLength))
	}
	p.model, err = (&job.Loader{Games: episodes}).Load(cmd.Context(), config, p.files.Source, notifier(cmd))
	p.Agent = job.Agent(config, p.model, renderer).Guided(p.guide)
	return err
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
