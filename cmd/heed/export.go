package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/export"
	"github.com/heed/heed/internal/ui"
)

type exporter struct{ output, dtype, base string }

// exportOverride matches the overrides that have a bearing on an export. Any other, such as TRL's dtype, would be passed over in silence.
var exportOverride = regexp.MustCompile(`^(chat.template|eos.token|model.revision|prompt[.=])`)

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
	cmd.Flags().StringVarP(&e.output, "output", "o", "", "a new or empty folder")
	cmd.Flags().StringVar(&e.dtype, "dtype", "float32", "float32, bfloat16 or float16")
	cmd.Flags().StringVar(&e.base, "base", "", "an adapter's base, in place of the one that it names")
	return cmd
}

func (e *exporter) run(cmd *cobra.Command, name string, overrides []string) error {
	config, err := e.check(name, overrides)
	if err != nil {
		return ui.Wrong(err)
	}
	m, err := job.OpenToExport(cmd.Context(), config, e.base, notifier(cmd))
	if err != nil {
		return err
	}
	if e.base != "" && m.Adapter == nil {
		return ui.Wrong(fmt.Errorf("--base is for an adapter, and %s is a whole model", m.Dir))
	}
	files, err := export.Plan(cmd.Context(), m.Source, m.Tokenizer, config, e.dtype)
	if err != nil {
		return ui.Wrong(err)
	}

	notify, what := notifier(cmd), m.Dir
	if base, _ := m.Base(); m.Adapter != nil {
		what += ", merged into " + base + ","
	}
	notify(fmt.Sprintf("Writing %s to %s in %s", what, e.output, e.dtype))
	if err := files.Write(e.output); err != nil {
		return err
	}
	if config.Prompt.Format == "stepwise" {
		notify("This model was trained on stepwise prompts: for each step, send one user turn made from prompt.template in " + filepath.Join(e.output, export.Settings))
	}
	return nil
}

// check refuses what it can before anything is downloaded, and returns the settings that the model was trained under.
func (e *exporter) check(name string, overrides []string) (*configs.Job, error) {
	if e.output == "" {
		return nil, errors.New("name the folder to write with -o DIR")
	}
	if !slices.Contains([]string{"float32", "bfloat16", "float16"}, e.dtype) {
		return nil, fmt.Errorf("--dtype must be float32, bfloat16 or float16, not %q", e.dtype)
	}
	for _, override := range overrides {
		if key, _, _ := strings.Cut(override, "="); !exportOverride.MatchString(override) {
			return nil, fmt.Errorf("%s has no effect on an export, which takes -o, --dtype and --base, and as overrides "+
				"chat_template, chat_template_kwargs, eos_token, model_revision and the prompt section", key)
		}
	}
	if err := export.CheckFolder(e.output); err != nil {
		return nil, err
	}
	return jobOf(name, overrides)
}
