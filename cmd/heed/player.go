package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// loadPlayJob reads a job that plays games. If its model is from a heed run, that run fills in how the model is prompted.
func loadPlayJob(cmd *cobra.Command, source string, overrides []string) (*configs.Job, error) {
	return job.ConfigToPlay(cmd.Context(), source, overrides, cmd.Name() == "collect", notifier(cmd))
}

// player is a model that a command asks: a checkpoint, or an endpoint.
type player struct {
	*agent.Agent // once it is loaded
	run.Checkpoint
	tokenizer     *tokenizer.Tokenizer
	contextLength int
	guide         agent.Guide
	source        *model.Source // nil for an endpoint
	model         agent.Decoder
}

// findPlayer opens the job's model or its newest checkpoint or, unless that is nil, the endpoint that the job names.
func findPlayer(cmd *cobra.Command, config *configs.Job, remote *endpoint.Model) (*player, error) {
	found, err := findModels(cmd, config, remote)
	if err != nil {
		return nil, err
	}
	return openPlayer(cmd, config, found[len(found)-1], remote)
}

func findModels(cmd *cobra.Command, config *configs.Job, remote *endpoint.Model) ([]run.Checkpoint, error) {
	if remote != nil {
		return []run.Checkpoint{{Dir: remote.String()}}, nil
	}
	return job.Models(cmd.Context(), config, notifier(cmd))
}

// openPlayer checks a model's files, and loads no weights.
func openPlayer(cmd *cobra.Command, config *configs.Job, found run.Checkpoint, remote *endpoint.Model) (*player, error) {
	if remote != nil {
		return &player{Checkpoint: found, tokenizer: remote.Tokenizer(), contextLength: endpoint.ContextLength, model: remote}, nil
	}
	opened, err := job.OpenModel(cmd.Context(), config, found.Dir, notifier(cmd))
	if err != nil {
		return nil, err
	}
	p := &player{Checkpoint: found, tokenizer: opened.Tokenizer, contextLength: opened.Source.Config.ContextLength, source: opened.Source}
	p.guide, err = job.Guide(config, p.Dir, notifier(cmd))
	return p, err
}

// loadWeights puts the model on the device, if it has any.
func (p *player) loadWeights(cmd *cobra.Command, config *configs.Job, loader *job.Loader) (err error) {
	if p.source != nil {
		p.model, err = loader.Load(cmd.Context(), config, p.source, notifier(cmd))
	}
	return err
}

// load readies the model for the loader's work, once it has checked that the games' openings can be put to it.
func (p *player) load(cmd *cobra.Command, config *configs.Job, openings []*env.Episode, loader *job.Loader) error {
	config = job.WithResponseLimit(config, p.contextLength)
	renderer, err := job.NewRenderer(config, p.tokenizer, p.contextLength)
	if err != nil {
		return ui.Wrong(err)
	}
	if err := job.Agent(config, nil, renderer).Check(cmd.Context(), openings); err != nil {
		return ui.Wrong(err)
	}
	if e := config.Eval; len(openings) > 0 {
		notifier(cmd)(fmt.Sprintf("Playing with %s: %s prompts; acting: %s; responses of up to %d tokens",
			p.Dir, config.Prompt.Format, p.guide.Way(e.Decoding, e.Temperature), e.MaxCompletionLength))
	}
	err = p.loadWeights(cmd, config, loader)
	p.Agent = job.Agent(config, p.model, renderer).Guided(p.guide)
	return err
}

func (p *player) close() {
	if local, ok := p.model.(*model.Model); ok {
		local.Weights.Free()
	}
}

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
