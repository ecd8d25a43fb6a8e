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
}

// Export writes the config's model as a plain Hugging Face folder, which prompts and stops as the config says.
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
	files, err := export.Plan(ctx, m.Source, m.Tokenizer,
		export.Options{DType: o.DType, TemplateKwargs: config.ChatTemplateKwargs, Extra: map[string][]byte{SettingsFile: text}})
	if err != nil {
		return ui.Wrong(err)
	}

	what := m.Dir
	if m.Adapter != nil {
		what += ", merged into " + m.name + ","
	}
	notify(fmt.Sprintf("Writing %s to %s in %s", what, o.Output, o.DType))
	if err := files.Write(o.Output); err != nil {
		return err
	}
	if stepwise {
		notify("This model was trained on stepwise prompts: for each step, send one user turn made from prompt.template in " +
			filepath.Join(o.Output, SettingsFile))
	}
	return nil
}
