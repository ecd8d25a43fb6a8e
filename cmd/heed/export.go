package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/export"
	"github.com/heed/heed/internal/ui"
)

type exporter struct{ job.ExportOptions }

func exportCommand() *cobra.Command {
	var e exporter
	cmd := overridingCommand("export RUN -o DIR|FILE.gguf",
		"Write a model as a Hugging Face folder or a GGUF file, with its adapter merged", []string{"RUN"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			return e.run(cmd, operands[0], overrides)
		})
	cmd.Long = cmd.Short + `.

RUN is a run folder, which means its newest checkpoint; a checkpoint; a PEFT adapter; or any other model.
The chat template and stop tokens are set as a heed run used them. For another trainer's model,
give chat_template_kwargs as an override. A name that ends in .gguf gives a file for llama.cpp,
with a Modelfile for Ollama beside it. For a type smaller than q8_0, export in float16 and run llama-quantize. See docs/serving.md.

llama.cpp reads a special token that a message spells as that token, where training kept it as text. It does not normalise Unicode as
Qwen's tokenizer does, so send it composed characters. It has no sliding window for Mistral, so such a file's context is the window's
length, and it leaves out the space that Mistral's tokenizer puts before plain text, though chats are unaffected. Its build 9222 can't
parse FunctionGemma's calls, and returns them as text with --skip-chat-parsing.

Ollama sorts a tool's arguments, joins messages that have the same role, and neither trims messages nor drops earlier reasoning.
It needs the chat template translated, which heed checks on sample chats; if that fails, as it does for Mistral's, there is no Modelfile.
Tools are translated only for with_tools, and for templates that write calls as Qwen's do.`
	cmd.Example = `  heed export runs/alfworld-sft -o models/agent --dtype bfloat16
  heed export runs/agent -o agent.gguf --dtype q8_0
  heed export their-adapter --base Qwen/Qwen3-0.6B -o merged chat_template_kwargs.enable_thinking=false`
	cmd.Flags().StringVarP(&e.Output, "output", "o", "", "a new or empty folder, or a new file whose name ends in .gguf")
	cmd.Flags().StringVar(&e.DType, "dtype", "",
		"float32 (a folder's default), bfloat16, float16 (a GGUF file's default), or q8_0 for GGUF")
	cmd.Flags().StringVar(&e.Base, "base", "", "an adapter's base, in place of the one that it names")
	cmd.Flags().BoolVar(&e.KeepTasks, "keep-tasks", false, "put the training tasks' wording, which guidance uses, in the folder")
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

// dtypes gives the dtype that each name stands for, PyTorch's or llama.cpp's.
var dtypes = map[string]string{"float32": "float32", "f32": "float32", "bfloat16": "bfloat16", "bf16": "bfloat16",
	"float16": "float16", "f16": "float16", "q8_0": "q8_0"}

// check settles the dtype, and refuses what it can before anything is downloaded.
func (e *exporter) check() error {
	if e.Output == "" {
		return errors.New("name what to write with -o DIR or -o FILE.gguf")
	}
	gguf, asked := export.IsGGUF(e.Output), cmp.Or(e.DType, "float32")
	if gguf {
		asked = cmp.Or(e.DType, "float16")
	}
	switch e.DType = dtypes[strings.ToLower(asked)]; {
	case gguf && e.DType == "":
		return fmt.Errorf("--dtype must be f16, bf16, q8_0 or f32, not %q; llama.cpp's llama-quantize makes other types from f16", asked)
	case gguf && e.KeepTasks:
		return errors.New("--keep-tasks is for a folder: only heed uses the tasks, and it reads no GGUF file")
	case gguf:
		return export.CheckGGUF(e.Output)
	case e.DType == "" || e.DType == "q8_0":
		return fmt.Errorf("--dtype must be float32, bfloat16 or float16 for a folder, not %q; for q8_0, use -o FILE.gguf", asked)
	}
	return export.CheckFolder(e.Output)
}
