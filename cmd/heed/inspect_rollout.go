package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/ui"
)

// inspectRollout shows one live episode of a GRPO job, tagged as it would be trained, and tries its reward.
func inspectRollout(cmd *cobra.Command, j *job.Job, asJSON bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	config, source, scorer, tok := j.Config, j.Rollouts, j.Scorer, j.Tokenizer
	shown, err := j.ShowEpisode(ctx)
	if err != nil {
		return err
	}
	example := func(int) (corpus.Example, error) { return shown.Example, nil }
	if asJSON {
		return writeSequences(ctx, out, 1, example, false)
	}
	if err := showEpisodes(out, 1, example, tok, wantsColour(out), false); err != nil {
		return err
	}
	fmt.Fprintf(out, "Played by %s, for a return of %g.\n%s\n", shown.Player, shown.Return,
		ui.SafeText(fmt.Sprintf("Groups a round: %d, of %d episodes. Rounds an epoch: %d. Rewards: %s.",
			source.Options.Groups(), config.GRPO.NumGenerations, source.RoundsPerEpoch(), strings.Join(scorer.Names, ", "))))
	return inspectReward(cmd, config, source.Training, scorer)
}
