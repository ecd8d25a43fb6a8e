package datafiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/ui"
)

const (
	cardFile      = "README.md"
	maxCard       = 4 << 20
	defaultConfig = "default"
)

// A configuration says where a data set's files are. The zero value leaves it to their names.
type configuration struct {
	name, dir string
	files     map[string][]string
	isDefault bool
}

// configuration picks one from the folder's card. Without a card, it is a subfolder.
func (f *finder) configuration(ctx context.Context, root string) (configuration, error) {
	all, err := f.readCard(ctx, root)
	if err != nil {
		return configuration{}, fmt.Errorf("%s: %w", cardFile, err)
	}
	if len(all) == 0 {
		if f.Config == "" || f.Config == defaultConfig {
			return configuration{}, nil
		}
		if isDir, _ := f.tree.isDir(path.Join(root, f.Config)); isDir && fs.ValidPath(f.Config) {
			return configuration{dir: f.Config}, nil
		}
		return configuration{},
			fmt.Errorf("dataset_config is %q, but no %s lists configurations, and no subfolder has that name", f.Config, cardFile)
	}
	var names []string
	for _, c := range all {
		if names = append(names, c.name); c.name == f.Config || f.Config == "" && (c.isDefault || len(all) == 1) {
			return c, nil
		}
	}
	switch i := slices.Index(names, defaultConfig); {
	case f.Config != "":
		return configuration{}, fmt.Errorf("there is no configuration %q; set dataset_config to one of %s", f.Config, ui.FirstFew(names))
	case i >= 0:
		return all[i], nil
	}
	return configuration{}, fmt.Errorf("it is ambiguous which configuration to read; set dataset_config to one of %s", ui.FirstFew(names))
}

func (f *finder) readCard(ctx context.Context, root string) ([]configuration, error) {
	name := path.Join(root, cardFile)
	if isDir, err := f.tree.isDir(name); isDir || err != nil {
		return nil, nil
	}
	paths, err := f.tree.fetch(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	file, err := os.Open(paths[0])
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxCard))
	if err != nil {
		return nil, err
	}
	return parseCard(files.Text(text))
}

var (
	frontMatter = regexp.MustCompile(`(?s)^\s*---[ \t]*\r?\n(.*?)\n---`)
	hasConfigs  = regexp.MustCompile(`(?m)^configs:`)
)

// parseCard reads `configs` in the YAML at the top of a data set's README.
func parseCard(text []byte) (all []configuration, err error) {
	m := frontMatter.FindSubmatch(text)
	if m == nil || !hasConfigs.Match(m[1]) {
		return nil, nil
	}
	var card struct {
		Configs []struct {
			Name    string `yaml:"config_name"`
			Dir     string `yaml:"data_dir"`
			Files   any    `yaml:"data_files"`
			Default bool
		}
	}
	if err := yaml.Unmarshal(m[1], &card); err != nil {
		return nil, err
	}
	for _, given := range card.Configs {
		c := configuration{name: cmp.Or(given.Name, defaultConfig), dir: path.Clean(given.Dir), isDefault: given.Default}
		if !fs.ValidPath(c.dir) {
			return nil, fmt.Errorf("data_dir %q leads out of the data set", given.Dir)
		}
		if given.Files != nil {
			c.files = map[string][]string{}
			if err := addPatterns(c.files, Train, given.Files); err != nil {
				return nil, err
			}
		}
		all = append(all, c)
	}
	return all, nil
}

// addPatterns reads a pattern, a list, or a split with its path.
func addPatterns(files map[string][]string, split string, value any) error {
	switch value := value.(type) {
	case string:
		if !fs.ValidPath(path.Clean(value)) {
			return fmt.Errorf("data_files %q leads out of the data set", value)
		}
		files[split] = append(files[split], value)
		return nil
	case []any:
		for _, item := range value {
			if err := addPatterns(files, split, item); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		if value["split"] != nil {
			return addPatterns(files, fmt.Sprint(value["split"]), value["path"])
		}
	}
	return errors.New("data_files must be a pattern, a list of them, or a list of splits that each have `split` and `path`")
}
