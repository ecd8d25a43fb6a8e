package job

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/export"
	"github.com/heed/heed/internal/ui"
)

// ExportOptions are the flags of heed export.
type ExportOptions struct {
	Output string
	DType  string
	Base   string // replaces the base that an adapter names

	KeepTasks bool // the folder gets the model's [TasksFile]
}

// Export writes the config's model as a plain Hugging Face folder or a GGUF file, which prompts and stops as the config says.
func Export(ctx context.Context, config *configs.Job, o ExportOptions, notify func(string)) error {
	m, err := openModel(ctx, Finder{Seed: config.Seed, Base: o.Base, Notify: notify}, config, config.Model, config.ChatTemplate)
	if err != nil {
		return err
	}
	if o.Base != "" && m.Adapter == nil {
		return ui.Wrong(fmt.Errorf("--base is for an adapter, and %s is a whole model", m.Dir))
	}
	prompted, stepwise := *config, config.Prompt.Format == "stepwise"
	if stepwise { // a client has to fill the template in, so it is spelled out
		prompted.Prompt.Template = cmp.Or(config.Prompt.Template, render.DefaultStepwise)
	}
	text, err := settings(prompted, "")
	if err != nil {
		return ui.Wrong(err)
	}
	options := export.Options{DType: o.DType, TemplateKwargs: config.ChatTemplateKwargs, Extra: map[string][]byte{SettingsFile: text}}
	if o.KeepTasks {
		if options.Extra[TasksFile], err = keptTasks(m.Dir); err != nil {
			return err
		}
	}
	what, settingsPath := m.Dir, filepath.Join(o.Output, SettingsFile)
	if m.Adapter != nil {
		what += ", merged into " + m.name + ","
	}
	starting := fmt.Sprintf("Writing %s to %s in %s", what, o.Output, o.DType)
	if export.IsGGUF(o.Output) {
		if settingsPath = export.Beside(o.Output, SettingsFile); !stepwise { // heed reads no GGUF file, so only that client needs them
			options.Extra = nil
		}
		err = exportGGUF(ctx, m, o.Output, options, starting, notify)
	} else {
		err = exportFolder(ctx, m, o.Output, options, starting, notify)
	}
	if err == nil && stepwise {
		notify("This model was trained on stepwise prompts: for each step, send one user turn made from prompt.template in " + settingsPath)
	}
	return err
}

func exportFolder(ctx context.Context, m *Model, dir string, o export.Options, starting string, notify func(string)) error {
	files, err := export.Plan(ctx, m.Source, m.Tokenizer, o)
	if err != nil {
		return ui.Wrong(err)
	}
	notify(starting)
	return files.Write(dir)
}

func exportGGUF(ctx context.Context, m *Model, path string, o export.Options, starting string, notify func(string)) error {
	file, err := export.PlanGGUF(ctx, m.Source, m.Tokenizer, path, o)
	if err != nil {
		return ui.Wrong(err)
	}
	notify(starting)
	if err := file.Write(); err != nil {
		return err
	}
	notify("To serve it: llama-server -m " + path)
	if file.Beside[export.Modelfile] != nil {
		notify("To add it to Ollama: ollama create NAME -f " + export.Beside(path, export.Modelfile))
	}
	for _, notice := range file.Notices {
		notify(notice)
	}
	return nil
}
