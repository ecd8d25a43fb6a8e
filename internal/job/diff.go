package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/model/diff"
	"github.com/heed/heed/internal/ui"
)

// DiffSources finds and checks the models that heed diff compares.
func DiffSources(ctx context.Context, names []string, notify func(string)) (sources []diff.Source, err error) {
	find := Finder{Notify: notify, AnyFamily: true}
	if slices.Contains(names, House) {
		i := slices.IndexFunc(names, func(name string) bool { return RunConfig(name) != "" })
		if i < 0 {
			return nil, ui.Wrong(errors.New(House + " is drawn from a run's seed, so compare it with a run, or a checkpoint in one"))
		}
		trained, err := configs.Load(RunConfig(names[i]), nil)
		if err != nil {
			return nil, ui.Wrong(err)
		}
		find.Seed = trained.Seed
		notify(fmt.Sprintf("%s is drawn from seed %d, as for %s", House, trained.Seed, names[i]))
	}
	for _, name := range names {
		folder, err := find.Find(ctx, name, "main", true)
		if err != nil {
			return nil, err
		}
		source := diff.Source{Name: name, Dir: folder.BaseDir()}
		if folder.Adapter != nil {
			if source.Adapted, err = folder.Open(ctx); err != nil {
				return nil, err
			}
			notify(fmt.Sprintf("%s is an adapter: taking its base, with the adapter merged in float32", name))
		}
		sources = append(sources, source)
	}
	return sources, nil
}
