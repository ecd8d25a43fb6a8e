package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/report/export"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/run/study"
	"github.com/heed/heed/internal/ui"
)

func studyCommand() *cobra.Command {
	var only []string
	var dryRun bool
	cmd := overridingCommand("study CONFIG", "Train each arm of a study with each seed, and compare them", []string{"CONFIG"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			if operands[0] == "" {
				return ui.Wrong(errors.New("CONFIG is missing: name a study's YAML file, or a shipped study"))
			}
			config, err := configs.LoadStudy(operands[0], overrides)
			if err != nil {
				return ui.Wrong(err)
			}
			_, chosen, err := openStudy(config, only)
			if err != nil {
				return err
			}
			if err := job.CheckArms(cmd.Context(), chosen, notifier(cmd)); err != nil {
				return err
			}
			if dryRun {
				printRuns(cmd.OutOrStdout(), chosen)
				return nil
			}
			return runStudy(cmd, config, only)
		})
	cmd.Long = cmd.Short + `.

CONFIG is a YAML file or the name of a shipped study. Overrides change what the arms share.
Run the same command again to go on: finished runs are skipped, and the others resumed. See docs/comparing.md.`
	cmd.Example = "  heed study quickstart --only plain,paper seeds=1,2"
	cmd.Flags().StringSliceVar(&only, "only", nil, "train only these `ARMS`, separated by commas; every finished run is still compared")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check every arm and list the runs, but train and write nothing")
	return cmd
}

// openStudy also returns the runs of the arms that are named, or all if none is.
func openStudy(config *configs.Study, only []string) (*study.Study, []*study.Run, error) {
	var names []string
	for _, arm := range config.Arms {
		names = append(names, arm.Name)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, nil, ui.Wrong(fmt.Errorf("--only: there is no arm %q; the arms are %s", name, strings.Join(names, ", ")))
		}
	}
	s, err := study.Open(config)
	if err != nil {
		return nil, nil, ui.Wrong(err)
	}
	leftOut := func(r *study.Run) bool { return len(only) > 0 && !slices.Contains(only, r.Arm) }
	return s, slices.DeleteFunc(slices.Clone(s.Runs), leftOut), nil
}

func printRuns(out io.Writer, all []*study.Run) {
	var rows [][]string
	for _, r := range all {
		state := "to start"
		if r.Finished {
			state = "finished"
		} else if r.Begun() {
			state = "to resume"
		}
		rows = append(rows, []string{r.Arm, fmt.Sprint(r.Job.Seed), state})
	}
	report.Table(out, ui.Plural(len(all), "run"), []string{"arm", "seed", "state"}, rows)
}

func runStudy(cmd *cobra.Command, config *configs.Study, only []string) error {
	unlock, err := study.Lock(config.Dir)
	if err != nil {
		return ui.Wrong(err)
	}
	defer unlock()
	s, chosen, err := openStudy(config, only) // again, since another study may have had the folder meanwhile
	if err != nil {
		return err
	}
	outliveLog()
	failures, err := s.Train(cmd.Context(), chosen, job.StudyTrainer(cmd.ErrOrStderr(), notifier(cmd)), notifier(cmd))
	if errors.Is(err, context.Canceled) {
		err = fmt.Errorf("the study was stopped with %d of its %d runs finished; run the same command to go on", len(s.Finished()),
			len(s.Runs))
	} else if err == nil && len(s.Finished()) > 0 {
		err = concludeStudy(cmd, s, config)
	}
	if failures != nil {
		err = errors.Join(err, fmt.Errorf("%s failed, which the same command tries again:\n%w", ui.Plural(len(failures), "run"),
			errors.Join(failures...)))
	}
	return err
}

func concludeStudy(cmd *cobra.Command, s *study.Study, config *configs.Study) error {
	finished, notify := s.Finished(), notifier(cmd)
	var dirs []string
	for _, r := range finished {
		dirs = append(dirs, r.Job.OutputDir)
	}
	folders, err := run.Find(dirs, notify)
	if err != nil {
		return err
	}
	c, err := compare.LoadPaired(cmd.Context(), folders)
	if err != nil {
		return err
	}
	page := filepath.Join(config.Dir, run.ReportFile)
	if err := errors.Join(s.WriteFigures(), export.Write(cmd.Context(), page, c)); err != nil {
		return err
	}
	notify(fmt.Sprintf("\n%d runs are finished, of the %d in all the study's arms. Wrote %s and %s", len(finished), len(s.Runs), page,
		filepath.Join(config.Dir, study.FiguresFile)))
	if baseline := config.Arms[0].Name; finished[0].Arm != baseline {
		notify(fmt.Sprintf("The baseline, %s, has no finished run, so %s stands in for it", baseline, finished[0].Arm))
	}
	if err := report.Intervals(cmd.OutOrStdout(), c); err != nil {
		return err
	}
	printCost(cmd.OutOrStdout(), config, finished)
	return nil
}

func printCost(out io.Writer, config *configs.Study, finished []*study.Run) {
	var rows [][]string
	for _, arm := range config.Arms {
		var n, seconds, cpu float64
		for _, r := range finished {
			if r.Arm == arm.Name && !r.Untimed {
				n, seconds, cpu = n+1, seconds+r.Seconds, cpu+r.CPUSeconds
			}
		}
		if n > 0 {
			rows = append(rows, []string{arm.Name, fmt.Sprint(n), fmt.Sprintf("%.0f", seconds/n), fmt.Sprintf("%.0f", cpu/n)})
		}
	}
	report.Table(out, "\nMean cost of a run, measurements included", []string{"arm", "seeds", "seconds", "processor seconds"}, rows)
}
