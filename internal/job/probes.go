package job

import (
	"context"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/play/rollout"
)

// chosenProbes lists those that a config runs.
func chosenProbes(config *configs.Job) (names []string) {
	asked := config.Probe.Run
	if len(asked) == 0 {
		if asked = []string{"replaced"}; config.Probe.Paraphrases != "" {
			asked = append(asked, "paraphrase")
		}
	}
	for _, p := range probe.All() {
		if slices.Contains(asked, p.Name) || slices.Contains(asked, "all") && !(p.NeedsWeights && endpoint.Is(config.Model)) {
			names = append(names, p.Name)
		}
	}
	return names
}

func probeOptions(config *configs.Job, tok *tokenizer.Tokenizer, r *corpus.Reader) probe.Options {
	p := config.Probe
	return probe.Options{
		Names: chosenProbes(config), Episodes: p.Episodes, SwapColumn: p.SwapColumn, WrongColumn: p.WrongColumn,
		Paraphrases: p.Paraphrases, Boost: p.Boost, Decoding: config.Eval.Decoding,
		Expert: &play.Expert{Games: config.Env.Games}, Format1: r.Format1, Tokenizer: tok, Renderer: r.Renderer,
	}
}

// Asking says how a config's probes are put to a model.
func Asking(config *configs.Job, group *ranks.Group, progress func(string)) probe.Asking {
	return probe.Asking{Batch: config.Eval.BatchSize, MaxTokens: config.Eval.MaxCompletionLength, Ranks: group, Progress: progress}
}

// OpenProbeSet reads a config's probe.dataset: all its rows or, unless n is 0, a fixed sample of n.
// The probes of behaviour take up to probe.episodes of those, the ones that a run would.
func OpenProbeSet(ctx context.Context, config *configs.Job, n int, tok *tokenizer.Tokenizer, contextLength int) (*probe.Set, error) {
	r, err := NewReader(config, tok, contextLength)
	if err != nil {
		return nil, err
	}
	r.Layout.KeepFailed = true // what a model attends to when it fails is worth measuring
	o := probeOptions(config, tok, r)
	sample, err := r.Sample(ctx, config.Probe.Dataset, n, o.Columns()...)
	if err != nil {
		return nil, err
	}
	set, err := probe.NewSet(ctx, sample, o)
	if err != nil {
		return nil, err
	}
	set.Notices = slices.Concat(sample.Notices, set.Notices)
	return set, nil
}

// ReadPlayed reads a file of episodes that heed itself has played and written.
func (j *Job) ReadPlayed(ctx context.Context, path string) (*corpus.Sample, error) {
	r := *j.reader
	r.Task.Column, r.Task.ColumnNamed, r.Layout = "task", true, read.Options{KeepFailed: true} // whatever the user's files are like
	return r.Sample(ctx, path, 0)
}

// PlayedProbeSet makes GRPO's probe set of the episodes that were played for it. Either path may be "".
func (j *Job) PlayedProbeSet(ctx context.Context, path, heldOutPath string) (_ *probe.Set, err error) {
	sample, o := &corpus.Sample{}, probeOptions(j.Config, j.Tokenizer, j.reader)
	if path != "" {
		if sample, err = j.ReadPlayed(ctx, path); err != nil {
			return nil, err
		}
	}
	if heldOutPath != "" {
		heldOut, err := j.ReadPlayed(ctx, heldOutPath)
		if err != nil {
			return nil, err
		}
		sample.HeldOut = heldOut.Examples
	}
	o.Tasks, o.HeldOutTasks = rollout.Tasks(j.Rollouts.Training), rollout.Tasks(j.Rollouts.HeldOut)
	sample.Meanings = j.Rollouts.Meanings
	set, err := probe.NewSet(ctx, sample, o)
	if err != nil {
		return nil, err
	}
	set.Notices = slices.Concat(sample.Notices, set.Notices)
	return set, nil
}
