package job

import (
	"context"
	"fmt"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/measure/locator"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/ui"
)

// LoadLocator puts the locator of that name on the config's device. It is prompted as it was trained, whatever the config says.
func LoadLocator(ctx context.Context, config *configs.Job, name string, notify func(string)) (_ *locator.Locator, free func(), _ error) {
	own, err := ConfigToPlay(ctx, "", []string{"model_name_or_path=" + name}, false, notify)
	if err != nil {
		return nil, nil, err
	}
	own.Device, own.Plugin, own.BF16 = config.Device, config.Plugin, config.BF16
	own.GPUMemory, own.CheckMemory = config.GPUMemory, config.CheckMemory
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

// CheckLocatorGames warns if the locator of that name was trained on games of the suite, or if its run's data can no longer tell.
func CheckLocatorGames(ctx context.Context, name string, loader *play.Loader, suite *eval.Suite, notify func(string)) error {
	names := locatorGames(ctx, name)
	if names == nil {
		notify("It is not known which games the locator was trained on, since its run's dataset_name is gone or names none. " +
			"Its figures hold only if these games are others")
		return ctx.Err()
	}
	trained, err := play.Named(ctx, names, "")
	if err != nil {
		return err
	}
	for split, set := range suite.Splits {
		if pairs, err := loader.Overlap(ctx, trained, set); err != nil {
			return err
		} else if len(pairs) > 0 {
			notify(fmt.Sprintf("warning: the locator was trained on %s of eval.games.%s (first %s), so its figures do not say how it does "+
				"on new games", ui.Plural(len(pairs), "game"), split, pairs[0].Evaluated.Name))
		}
	}
	return nil
}

// locatorGames lists the games that the locator's training file names, or none if that can't be read.
func locatorGames(ctx context.Context, name string) (names []string) {
	path := RunConfig(name)
	if path == "" {
		return nil
	}
	config, err := configs.Load(path, nil)
	if err != nil {
		return nil
	}
	set, err := read.Path(ctx, config.Dataset, locator.GameColumn)
	if err != nil {
		return nil
	}
	for _, e := range set.Episodes {
		if game, _ := e.ColumnText(locator.GameColumn); game != "" {
			names = append(names, game)
		}
	}
	return names
}
