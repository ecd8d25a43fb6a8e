package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/ui"
)

// inspectRollout shows one live episode of a GRPO job, tagged as it would be trained, and tries its reward.
func inspectRollout(cmd *cobra.Command, j *job.Job, asJSON bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	config, source, scorer, tok := j.Config, j.Rollouts, j.Scorer, j.Tokenizer
	game, _ := rollout.Split(source.Training, 1)
	record, who, err := playOne(ctx, game, config)
	if err != nil {
		return err
	}
	e, err := tagged(ctx, record, j)
	if err != nil {
		return err
	}
	if swaps := source.Pool().Nearest(e.Task); config.GRPO.SwapFraction > 0 && len(swaps) > 0 {
		e.Swap = swaps[0]
	}
	example := func(int) (corpus.Example, error) { return e, nil }
	if asJSON {
		return writeSequences(ctx, out, 1, example, false)
	}
	if err := showEpisodes(out, 1, example, tok, wantsColour(out), false); err != nil {
		return err
	}
	fmt.Fprintf(out, "Played by %s, for a return of %g.\n%s\n", who, record.Reward,
		ui.SafeText(fmt.Sprintf("Groups a round: %d, of %d episodes. Rounds an epoch: %d. Rewards: %s.",
			source.Options.Groups(), config.GRPO.NumGenerations, source.RoundsPerEpoch(), strings.Join(scorer.Names, ", "))))
	return inspectReward(cmd, config, source.Training, scorer)
}

// playOne has the expert play a set's only game or, if there is none, a stand-in.
func playOne(ctx context.Context, set *play.Set, config *configs.Job) (_ play.Record, who string, err error) {
	records, err := set.Expert(ctx, config.Env.MaxSteps)
	if who = "the expert"; errors.Is(err, play.ErrNoExpert) || err == nil && records[0].Steps() == 0 {
		who = "a stand-in for the model"
		records, err = set.Play(ctx, standIn{}, play.PlayOptions{Batch: 1, MaxSteps: min(config.Env.MaxSteps, 3)})
	}
	switch {
	case err != nil:
		return play.Record{}, "", err
	case records[0].Lost != nil:
		return play.Record{}, "", fmt.Errorf("%s could not be played: %w", set.Games[0].Name, records[0].Lost)
	case records[0].Steps() == 0:
		return play.Record{}, "", fmt.Errorf("%s is over at its start", set.Games[0].Name)
	}
	return records[0], who, nil
}

// standIn gives the first admissible command or, with none, says where the model's response would be.
type standIn struct{}

func (standIn) Act(_ context.Context, episodes []*env.Episode) (actions []env.Action, _ error) {
	for _, e := range episodes {
		said := "(the model's response)"
		if len(e.State.Admissible) > 0 {
			said = e.State.Admissible[0]
		}
		actions = append(actions, env.Action{Response: said, Command: said})
	}
	return actions, nil
}

func (standIn) End(*env.Episode) {}

// tagged renders a record by way of a file, as a run's probe set is.
func tagged(ctx context.Context, record play.Record, j *job.Job) (e corpus.Example, err error) {
	text, err := play.JSONL([]play.Record{record})
	if err != nil {
		return e, err
	}
	dir, err := os.MkdirTemp("", "heed-inspect-")
	if err != nil {
		return e, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "episode.jsonl")
	if err := os.WriteFile(path, text, 0o666); err != nil {
		return e, err
	}
	set, err := j.ReadPlayed(ctx, path)
	if err != nil {
		return e, fmt.Errorf("%s: %w", record.Game, err)
	}
	e = set.Examples[0]
	e.Where = record.Game
	return e, nil
}
