package configs

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed *.yaml studies/*.yaml
var recipes embed.FS

// A catalogue is a folder of shipped files.
type catalogue struct{ dir, holds string }

var shippedRecipes, shippedStudies = catalogue{"", "recipe"}, catalogue{"studies/", "study"}

func recipeNames() []string { return shippedRecipes.names() }

func (c catalogue) names() []string {
	names, _ := fs.Glob(recipes, c.dir+"*.yaml") // fails only on a bad pattern
	for i, name := range names {
		names[i] = strings.TrimSuffix(filepath.Base(name), ".yaml")
	}
	slices.Sort(names)
	return names
}

// read returns the file at source or, where there is none, the shipped one of that name.
func (c catalogue) read(source string) ([]byte, error) {
	info, err := os.Stat(underHome(source))
	missing, folder := errors.Is(err, fs.ErrNotExist), err == nil && info.IsDir()
	if missing || folder {
		if text, err := recipes.ReadFile(c.dir + source + ".yaml"); err == nil && !strings.Contains(source, "/") {
			return text, nil
		}
	}
	switch {
	case missing:
		names := c.names()
		stem := strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
		return nil, fmt.Errorf("%s is neither a file nor a shipped %s (%s)%s",
			printable(source), c.holds, strings.Join(names, ", "), didYouMean(closest(stem, names)))
	case folder:
		return nil, fmt.Errorf("%s is a folder, not a YAML file; `heed resume` takes a run folder", printable(source))
	case slices.Contains([]string{".jsonl", ".ndjson", ".parquet", ".pq", ".csv", ".tsv"}, strings.ToLower(filepath.Ext(source))):
		return nil, fmt.Errorf("%s is data, not a config; give it as dataset_name=FILE or, to heed eval, as --data FILE", printable(source))
	}

	text, err := readFile(source)
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("%s is %w; give a data set as dataset_name=PATH", printable(source), err)
	} else if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	return text, nil
}

var errTooLarge = errors.New("too large: the limit is 512 KiB")

func readFile(path string) ([]byte, error) {
	f, err := os.Open(underHome(path))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, errTooLarge
	}
	return text, err
}

// underHome expands the ~ that a shell leaves in --config=~/job.yaml.
func underHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
