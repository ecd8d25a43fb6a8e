package job

import (
	"context"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/measure/locator"
	"github.com/heed/heed/internal/ui"
)

// LoadLocator puts the locator of that name on the config's device. It is prompted as it was trained, whatever the config says.
func LoadLocator(ctx context.Context, config *configs.Job, name string, notify func(string)) (_ *locator.Locator, free func(), _ error) {
	own, err := ConfigToPlay(ctx, "", []string{"model_name_or_path=" + name}, false, notify)
	if err != nil {
		return nil, nil, err
	}
	own.Device, own.Plugin, own.BF16 = config.Device, config.Plugin, config.BF16
	files, err := OpenModel(ctx, own, name, notify)
	if err != nil {
		return nil, nil, err
	}
	renderer, err := NewRenderer(own, files.Tokenizer, files.Source.Config.ContextLength)
	if err != nil {
		return nil, nil, ui.Wrong(err)
	}
	m, err := (&Loader{Games: 1}).Load(ctx, own, files.Source, notify)
	if err != nil {
		return nil, nil, err
	}
	l, err := locator.New(ctx, m, renderer)
	if err != nil {
		m.Weights.Free()
		return nil, nil, ui.Wrong(err)
	}
	return l, m.Weights.Free, nil
}
