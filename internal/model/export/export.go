package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
)

const (
	// Settings is the file in which an export says how it was prompted. It is a job's YAML, and heed eval and probe read it.
	Settings = "heed.yaml"

	modelConfig = "config.json"
)

// Plan gives the files of a model that was prompted as the job says. The weights are read only when they are written.
func Plan(ctx context.Context, source *model.Source, tok *tokenizer.Tokenizer, job *configs.Job, dtype string) (Files, error) {
	files, err := source.Plain(ctx, dtype)
	if err != nil {
		return nil, err
	}
	small := render.New(tok, render.Options{TemplateKwargs: job.ChatTemplateKwargs}).Files()
	templated, err := settleTemplates(small, job.ChatTemplateKwargs)
	if err == nil && templated { // a template that fails would pass for one with no stop token
		_, err = tok.Render(tokenizer.Chat{Messages: []data.Message{{Role: "user", Content: "?"}}, Kwargs: job.ChatTemplateKwargs, AddGenerationPrompt: true})
	}
	if err != nil {
		return nil, err
	}
	if small[Settings], err = settings(*job); err != nil {
		return nil, err
	}
	for name, text := range small {
		files[name] = func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		}
	}
	return files, nil
}

// settings leaves out the job's paths, since an export is made to be shared.
func settings(job configs.Job) ([]byte, error) {
	if job.Prompt.Format == "stepwise" {
		job.Prompt.Template = cmp.Or(job.Prompt.Template, render.DefaultStepwise)
	}
	text, err := job.YAML("chat_template_kwargs", "max_length", "max_observation_length", "task", "prompt", "holdout")
	const head = "# How this model was prompted in training. heed eval and heed probe take it up.\nmodel_name_or_path: unknown\ndataset_name: unknown\n"
	return append([]byte(head), text...), err
}

// readObject reads a JSON object, and no text as an empty one.
func readObject(text []byte) (map[string]json.RawMessage, error) {
	var object map[string]json.RawMessage
	if text = files.Text(text); len(text) > 0 {
		if err := json.Unmarshal(text, &object); err != nil {
			return nil, err
		}
	}
	if object == nil {
		object = map[string]json.RawMessage{}
	}
	return object, nil
}

// encode can't fail on what was read from JSON or YAML.
func encode(value any) []byte {
	var text bytes.Buffer
	_ = files.WriteIndented(&text, value)
	return text.Bytes()
}
