package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/ui"
)

// House names a small untrained model whose vocabulary is the built-in house's words.
const House = "scratch:house"

// Resolve is [hub.Resolve], and also knows [House], whose weights it draws from the seed.
func Resolve(ctx context.Context, name string, seed int64, o hub.Options) (dir, commit string, err error) {
	if name == House {
		dir, err = writeHouse(seed)
		return dir, "", err
	}
	if endpoint.Is(name) {
		return "", "", ui.Wrong(errors.New("this needs a model's weights, and an endpoint has none to give: " +
			"only heed probe and heed eval take one. Name a folder, or a model on the hub as OWNER/NAME"))
	}
	if strings.HasPrefix(name, "scratch:") {
		return "", "", fmt.Errorf("the only untrained model is %s, not %s: %w", House, name, fs.ErrNotExist)
	}
	return hub.Resolve(ctx, name, o)
}

// checkRunnable returns a check that refuses, from its small files, a model that heed could not run. fits may be nil.
func checkRunnable(fits func(model.Config) error) func(dir string) error {
	return func(dir string) error {
		shape, err := model.ReadConfig(dir)
		if err == nil {
			_, err = tokenizer.Load(dir)
		}
		if err != nil || fits == nil {
			return ui.Wrong(err)
		}
		return fits(shape)
	}
}
