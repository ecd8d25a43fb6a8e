package main

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks/launcher"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/train"
)

func sftCommand() *cobra.Command {
	cmd := trainCommand("sft", "Fine-tune a model on recorded episodes", train.SFT)
	cmd.SuggestFor = []string{"train", "finetune"}
	cmd.Example = "  heed sft quickstart\n  heed sft agent dataset_name=train.jsonl task_perturbation.weight=0 --max_steps 40"
	return cmd
}

func grpoCommand() *cobra.Command {
	cmd := trainCommand("grpo", "Train a model on the rewards of its own episodes", train.GRPO)
	cmd.Example = "  heed grpo switchboard-grpo\n" +
		"  heed sft quickstart save_steps=150 output_dir=runs/quickstart-sft    # the agent that it starts from\n" +
		"  heed grpo quickstart-grpo task_perturbation.fraction=0 --max_steps 40"
	return cmd
}

func trainCommand(method, short string, start func(context.Context, *configs.Job, ...train.Option) error) *cobra.Command {
	cmd := overridingCommand(method+" CONFIG", short, []string{"CONFIG"}, func(cmd *cobra.Command, operands, overrides []string) error {
		config, err := loadJob(method, operands[0], overrides)
		if err != nil {
			return err
		}
		outliveLog()
		if err := start(cmd.Context(), config, train.WithLog(cmd.ErrOrStderr())); err != nil {
			return err
		}
		return summarise(cmd, config.OutputDir)
	})
	cmd.Long = cmd.Short + `.

CONFIG is a YAML file or the name of a shipped recipe; --config CONFIG works too.
Overrides use dots for sections. It trains on every GPU in sight, or on num_devices: see docs/scale.md.

` + recipeList()
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := overridingCommand("resume RUN", "Go on with a run from its newest whole checkpoint", []string{"RUN"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			outliveLog()
			if err := train.Resume(cmd.Context(), operands[0], overrides, train.WithLog(cmd.ErrOrStderr())); err != nil {
				return err
			}
			return summarise(cmd, operands[0])
		})
	cmd.Long = cmd.Short + `.

RUN is the job's output_dir. Overrides may change anything but what the run has already done. If the model or an adapter's base has
moved, give its new path as model_name_or_path. A larger max_steps trains a finished run further; it stretches the rest of the schedule,
so a learning rate that had decayed rises again. TRL's checkpoints can't be resumed, but a new job can start from one.

MLflow can take nothing back, so updates that are repeated after a kill appear twice there, and a key that a resume changes
becomes the tag resumed.KEY.`
	cmd.Example = "  heed resume runs/agent max_steps=80"
	return cmd
}

// outliveLog keeps the process alive when its output's reader is gone. Ctrl-C ends a `| tee log` too, and the checkpoint is yet to be
// saved.
func outliveLog() { signal.Ignore(syscall.SIGPIPE) }

// summarise prints what was measured at each checkpoint of a run.
func summarise(cmd *cobra.Command, dir string) error {
	if launcher.Find().Rank > 0 {
		return nil
	}
	lines, err := run.ReadLog(dir)
	if err != nil {
		return err
	}
	report.Verdict(cmd.OutOrStdout(), lines, nil, "")
	report.Checkpoints(cmd.OutOrStdout(), lines)
	notifier(cmd)(fmt.Sprintf("The model, its metrics and %s are in %s", run.ReportFile, dir))
	return nil
}
