package main

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/rundir"
	"github.com/heed/heed/train"
)

func sftCommand() *cobra.Command {
	cmd := jobCommand("sft CONFIG", "Fine-tune a model on recorded episodes", func(cmd *cobra.Command, job *configs.Job) error {
		outliveLog()
		if err := train.SFT(cmd.Context(), job, cmd.ErrOrStderr()); err != nil {
			return err
		}
		return summarise(cmd, job.OutputDir)
	})
	cmd.Long = cmd.Short + `.

CONFIG is a YAML file or the name of a shipped recipe; --config CONFIG works too.
Overrides use dots for sections. The keys are listed in docs/configuration.md.`
	cmd.Example = "  heed sft alfworld-sft dataset_name=episodes.parquet task_perturbation.weight=0 --max_steps 40"
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := overridingCommand("resume RUN", "Go on with a run from its newest whole checkpoint", []string{"RUN"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			outliveLog()
			if err := train.Resume(cmd.Context(), operands[0], overrides, cmd.ErrOrStderr()); err != nil {
				return err
			}
			return summarise(cmd, operands[0])
		})
	cmd.Long = cmd.Short + `.

RUN is the job's output_dir. Overrides may change anything but what the run has already done.`
	cmd.Example = "  heed resume runs/alfworld-sft max_steps=80"
	return cmd
}

// outliveLog keeps the process alive when its output's reader is gone. Ctrl-C ends a `| tee log` too, and the checkpoint is yet to be saved.
func outliveLog() { signal.Ignore(syscall.SIGPIPE) }

// summarise prints what was measured at each checkpoint of a run.
func summarise(cmd *cobra.Command, dir string) error {
	lines, err := rundir.ReadMetrics(dir)
	if err != nil {
		return err
	}
	printAttention(cmd.OutOrStdout(), "Attention by region, %", "", lines)
	printAttention(cmd.OutOrStdout(), "\nAttention by region on held-out episodes, %", "holdout/", lines)
	printProbes(cmd.OutOrStdout(), lines)
	printSuccess(cmd.OutOrStdout(), lines)
	return nil
}
