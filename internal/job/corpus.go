package job

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/augment"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play"
)

// NewRenderer returns the renderer that a config trains and plays with, for a model that reads contextLength tokens.
func NewRenderer(config *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*render.Renderer, error) {
	if config.MaxLength > contextLength {
		return nil, fmt.Errorf("max_length is %d, but the model reads at most %d tokens; lower it, or leave it out", config.MaxLength,
			contextLength)
	}
	options := render.Options{
		TemplateKwargs: config.ChatTemplateKwargs, TaskBoost: float32(config.Prompt.TaskBoost),
		MaxLength: cmp.Or(config.MaxLength, contextLength), MaxObservationLength: config.MaxObservationLength,
	}
	if config.Prompt.Format == "stepwise" {
		var err error
		if options.Stepwise, err = render.NewStepwise(config.Prompt.Template, config.Prompt.History); err != nil {
			return nil, fmt.Errorf("prompt.template: %w", err)
		}
	}
	return render.New(tok, options), nil
}

// NewReader returns the reader of a config's data sets, for a model that reads contextLength tokens.
func NewReader(config *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (_ *corpus.Reader, err error) {
	d, task := config.Data, config.Task
	r := &corpus.Reader{
		Name: config.Dataset, TestSplit: d.TestSplit, TestSize: d.TestSize, Validates: config.Validates(),
		Holdout: corpus.Holdout{Column: config.Holdout.Column, Values: config.Holdout.Values},
		Layout: read.Options{
			Messages: d.ConversationColumn(), Prompt: d.Prompt, Completion: d.Completion, TrainPrompt: config.TrainsPrompt(),
			Steps: d.Steps, Observation: d.Observation, Response: d.Response, Result: d.Result, Episode: d.Episode,
			Trained: d.Trained, Masked: d.Masked, Ignore: d.Ignore,
			Reward: d.Reward, MinReward: d.MinReward, KeepFailed: d.FailedRows == "train",
		},
		SkipBadRows: d.OnBadRow == "skip",
		Task: corpus.TaskOptions{
			Column: task.Column, ColumnNamed: task.Column != configs.Default().Task.Column, System: task.Role == "system",
			AllowGuess: task.AllowGuess || config.Perturbation.Swap == "contrast", Stepwise: config.Prompt.Format == "stepwise",
		},
		SameColumn: config.Perturbation.SameColumn, Choices: config.Eval.Decoding != "free",
		Generator: play.Houses{MaxSteps: config.Env.MaxSteps}, Format1: config.BeganInFormat1(),
		MaxLength: cmp.Or(config.MaxLength, contextLength),
	}
	for _, s := range sourcesOf(config) {
		r.Sources = append(r.Sources, corpus.Source(s))
	}
	if config.Probe.Dataset != "" && config.Probe.Episodes > 0 {
		r.Measured = append(r.Measured, corpus.Measured{Key: "probe.dataset", Name: config.Probe.Dataset})
	}
	if config.Eval.Dataset != "" {
		r.Measured = append(r.Measured, corpus.Measured{Key: "eval.dataset", Name: config.Eval.Dataset})
	}
	if task.Pattern != "" {
		if r.Task.Pattern, err = regexp.Compile(task.Pattern); err != nil {
			return nil, fmt.Errorf("task.pattern: %w", err)
		}
	}
	r.Renderer, err = NewRenderer(config, tok, contextLength)
	return r, err
}

// LoadCorpus reads what an SFT config trains on, and makes the cases of its probes.
func LoadCorpus(ctx context.Context, config *configs.Job, tok *tokenizer.Tokenizer, r *corpus.Reader) (*corpus.Corpus, *probe.Set, error) {
	return loadCorpus(ctx, config, tok, r, nil)
}

// loadCorpus takes the corpus c, if another rank has read it already.
func loadCorpus(
	ctx context.Context, config *configs.Job, tok *tokenizer.Tokenizer, r *corpus.Reader, c *corpus.Corpus,
) (_ *corpus.Corpus, _ *probe.Set, err error) {
	p, a, probes := config.Perturbation, config.Augmentation, probeOptions(config, tok, r)
	o := corpus.Options{
		Seed: uint64(config.Seed), UpdateSize: config.UpdateSize(), Expert: probes.Expert,
		EveryTurn: config.TrainsEveryTurn(), Observations: config.ObservationWeight > 0,
		Probe: corpus.ProbeOptions{Episodes: config.Probe.Episodes, Dataset: config.Probe.Dataset, Columns: probes.Columns()},
		Swaps: corpus.SwapOptions{Neighbours: p.Neighbours, Column: p.SwapColumn, Filter: p.Counterfactual, Relabel: p.Relabel},
		Augmentation: corpus.AugmentOptions{
			Shares: augment.Shares{Paraphrase: a.Paraphrase, Rename: a.Rename, Relabel: a.Relabel, Chain: a.Chain, NewVerb: a.NewVerb},
			Table:  a.Table, Pairs: config.CoINWeight > 0, MaxSteps: config.Env.MaxSteps,
		},
	}
	if p.Weight > 0 {
		o.Swaps.How = p.Swap
	}
	if c == nil {
		if c, err = corpus.Load(ctx, r, o); err != nil {
			return nil, nil, err
		}
	}
	probes.Fetched = o.NeedsExpert() != ""
	set, err := probe.NewSet(ctx, c.Probe(), probes)
	return c, set, err
}
