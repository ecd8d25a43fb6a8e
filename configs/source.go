package configs

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed *.yaml
var recipes embed.FS

func recipeNames() []string {
	names, _ := fs.Glob(recipes, "*.yaml") // fails only on a bad pattern
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// read returns the file at source or, where there is none, the recipe of that name.
func read(source string) ([]byte, error) {
	path := source
	if rest, ok := strings.CutPrefix(source, "~/"); ok { // a shell leaves the ~ in --config=~/job.yaml
		if home, err := os.UserHomeDir(); err == nil {
			path = filepath.Join(home, rest)
		}
	}
	info, err := os.Stat(path)
	missing, folder := errors.Is(err, fs.ErrNotExist), err == nil && info.IsDir()
	if missing || folder {
		if text, err := recipes.ReadFile(source + ".yaml"); err == nil {
			return text, nil
		}
	}
	switch {
	case missing:
		names := recipeNames()
		stem := strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
		return nil, fmt.Errorf("%s is neither a file nor a shipped recipe (%s)%s",
			printable(source), strings.Join(names, ", "), didYouMean(closest(stem, names)))
	case folder:
		return nil, fmt.Errorf("%s is a folder, not a YAML file; `heed resume` takes a run folder", printable(source))
	}

	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is too large to be a config; give a data set as dataset_name=PATH", printable(source))
	}
	return text, nil
}
