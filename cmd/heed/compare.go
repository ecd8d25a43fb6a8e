package main

import (
	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/report/export"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/run/study"
	"github.com/heed/heed/internal/ui"
)

func compareCommand() *cobra.Command {
	const short = "Compare runs: what differs, and whether it exceeds the noise"
	cmd := &cobra.Command{
		Use:   "compare RUN... [-o FILE]...",
		Short: short,
		Long: short + `.

RUN is a run folder, finished or not, or a folder of them. Runs that differ only in their seed form an arm,
and each arm is set against that of the first RUN or, if that is a study's folder, against the study's baseline.
Nothing is written to the runs.

An arm is named by run_name, or else by its folders. Keys for logging, saving and the device do not divide arms. Models that were
trained elsewhere have no seed on record, so to make them one arm, probe each with the same run_name. A curve is the mean of an arm's
seeds, and its band is their range. A few seeds can agree by luck, so an arm's variance is taken to be at least what the choice of
episodes implies. See docs/comparing.md.`,
		Example: "  heed compare runs/plain-* runs/perturbed-* -o report.html -o figure.pdf",
	}
	outputs := cmd.Flags().StringArrayP("output", "o", nil,
		"also write `FILE`: a page (.html), a figure (.svg, .png, .pdf) or the numbers (.csv, .parquet)")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		for _, path := range *outputs {
			if err := export.Check(path); err != nil {
				return ui.Wrong(err)
			}
		}
		folders, err := run.Find(paths, notifier(cmd))
		if err != nil {
			return ui.Wrong(err)
		}
		c, err := compare.Load(cmd.Context(), study.BaselineFirst(paths[0], folders))
		if err != nil {
			return ui.Wrong(err)
		}
		// The files come first, so that a reader who closes the pipe early doesn't lose them.
		for _, path := range *outputs {
			if err := export.Write(cmd.Context(), path, c); err != nil {
				return err
			}
			notifier(cmd)("Wrote " + path)
		}
		return report.Terminal(cmd.OutOrStdout(), c)
	}
	return cmd
}
