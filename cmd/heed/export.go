package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/export"
	"github.com/heed/heed/internal/ui"
)

type exporter struct{ job.ExportOptions }

func exportCommand() *cobra.Command {
	var e exporter
	cmd := overridingCommand("export RUN -o DIR", "Write a model as a plain Hugging Face folder, with its adapter merged", []string{"RUN"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			return e.run(cmd, operands[0], overrides)
		})
	cmd.Long = cmd.Short + `.

RUN is a run folder, which means its newest checkpoint; a checkpoint; a PEFT adapter; or any other model.
The folder's chat template and stop tokens are set as a heed run used them. For another trainer's model,
give chat_template_kwargs as an override. See docs/export.md.`
	cmd.Example = `  heed export runs/alfworld-sft -o models/agent --dtype bfloat16
  heed export their-adapter --base Qwen/Qwen3-0.6B -o merged chat_template_kwargs.enable_thinking=false`
	cmd.Flags().StringVarP(&e.Output, "output", "o", "", "a new or empty folder")
	cmd.Flags().StringVar(&e.DType, "dtype", "float32", "float32, bfloat16 or float16")
	cmd.Flags().StringVar(&e.Base, "base", "", "an adapter's base, in place of the one that it names")
	return cmd
}

func (e *exporter) run(cmd *cobra.Command, name string, overrides []string) error {
	if err := e.check(); err != nil {
		return ui.Wrong(err)
	}
	config, err := job.ConfigOf(cmd.Context(), name, overrides, notifier(cmd))
	if err != nil {
		return err
	}
	return job.Export(cmd.Context(), config, e.ExportOptions, notifier(cmd))
}

// check refuses what it can before anything is downloaded.
func (e *exporter) check() error {
	if e.Output == "" {
		return errors.New("name the folder to write with -o DIR")
	}
	if !slices.Contains([]string{"float32", "bfloat16", "float16"}, e.DType) {
		return fmt.Errorf("--dtype must be float32, bfloat16 or float16, not %q", e.DType)
	}
	return export.CheckFolder(e.Output)
}
