package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/ui"
)

// inspectReward shows how the job's reward ranks right actions among wrong ones, or says why that can't be known.
func inspectReward(cmd *cobra.Command, config *configs.Job, set *play.Set, scorer *reward.Scorer) (err error) {
	var r *measure.RewardCheck
	if config.Dataset != "" {
		r, err = measure.CheckPromptReward(cmd.Context(), set, scorer, config.Reward.AnswerColumn)
	} else {
		r, err = measure.CheckGameReward(cmd.Context(), set, scorer, job.PlayOptions(config, nil, nil))
	}
	if errors.Is(err, measure.ErrNoTruth) {
		notifier(cmd)(err.Error())
		return nil
	} else if err != nil {
		return fmt.Errorf("checking the reward: %w", err)
	}
	var rows [][]string
	for _, row := range r.Rows {
		share := func(x float64) string { return fmt.Sprintf("%.0f", 100*x) }
		figures := []string{"-", "-", "-", "-", "-"}
		if first := row.First; first.N > 0 {
			figures = []string{share(first.Value), share(first.Low) + " to " + share(first.High), share(row.Chance), share(row.Tied),
				share(row.Beaten)}
		}
		rows = append(rows, append([]string{row.Scored, row.Reward, fmt.Sprint(row.First.N)}, figures...))
	}
	out := cmd.OutOrStdout()
	report.Table(out, "\nReward check: "+r.About+" (see docs/grpo.md)",
		[]string{"scored", "reward", "n", "right first %", "95% interval", "chance %", "tied %", "beaten %"}, rows)
	for _, note := range r.Notes {
		fmt.Fprintln(out, ui.SafeText(note))
	}
	return nil
}
