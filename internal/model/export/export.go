package export

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
)

const modelConfig = "config.json"

// Options say how a model is written.
type Options struct {
	DType          string
	TemplateKwargs map[string]any    // become the chat template's defaults
	Extra          map[string][]byte // more files, by name
}

// Plan gives the files of a model. The weights are read only when they are written.
func Plan(ctx context.Context, source *model.Source, tok *tokenizer.Tokenizer, o Options) (Files, error) {
	files, err := source.Plain(ctx, o.DType)
	if err != nil {
		return nil, err
	}
	small := render.New(tok, render.Options{TemplateKwargs: o.TemplateKwargs}).Files()
	templated, err := settleTemplates(small, o.TemplateKwargs)
	if err == nil && templated { // a template that fails would pass for one with no stop token
		question := []data.Message{{Role: "user", Content: "?"}}
		_, err = tok.Render(tokenizer.Chat{Messages: question, Kwargs: o.TemplateKwargs, AddGenerationPrompt: true})
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(small, o.Extra)
	for name, text := range small {
		files[name] = func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		}
	}
	return files, nil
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
