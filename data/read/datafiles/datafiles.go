// Package datafiles finds the files of one split of a data set: a file, a folder, a glob or a repository on the hub.
// It follows the rules of Hugging Face's datasets where that has any, and downloads only the split's own files.
package datafiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/ui"
)

// A Source names a data set, as the arguments of load_dataset do.
type Source struct {
	Path   string
	Config string              // a configuration of its card, or else a subfolder
	Dir    string              // data_dir
	Files  map[string][]string // data_files: each split's patterns
}

// Found is a split's files.
type Found struct {
	Files   []string // on this machine, in the order in which to read them
	Notices []string
}

// Find returns the files of a split. A split that the data set lacks is a *[NoSplit]. notify may be nil.
func Find(ctx context.Context, s Source, split string, notify func(string)) (*Found, error) {
	f := finder{Source: s, split: split, tree: local{}}
	var names []string
	var err error
	if name, ok := parseHubName(s.Path); ok {
		names, err = f.onHub(ctx, name, notify)
	} else {
		names, err = f.onDisk(ctx)
	}
	found := &Found{}
	if err == nil {
		found.Files, err = f.tree.fetch(ctx, names)
	}
	if _, named := errors.AsType[*NoSplit](err); err != nil && !named && ctx.Err() == nil {
		err = fmt.Errorf("%s: %w", s.Path, err)
	}
	if len(names) > 1 {
		found.Notices = []string{fmt.Sprintf("%s is %d files: %s", s.Path, len(names), ui.FirstFew(names))}
	}
	found.Notices = append(found.Notices, f.notices...)
	return found, err
}

// Pin returns a path that means the same from any folder and on any day: an absolute one, or a hub name with its commit.
func Pin(ctx context.Context, s Source, notify func(string)) (string, error) {
	if name, ok := parseHubName(s.Path); ok {
		repo, err := hub.OpenDataset(ctx, name.repo, hub.Options{Revision: name.revision, Notify: notify})
		if err != nil {
			return "", fmt.Errorf("%s: %w", s.Path, err)
		}
		return hubScheme + path.Join(name.repo+"@"+repo.Commit, name.within), nil
	}
	if filepath.IsAbs(s.Path) || strings.Contains(s.Path, "://") {
		return s.Path, nil
	}
	here, err := os.Getwd()
	switch _, missing := os.Stat(s.Path); {
	case s.isBuilder():
		return here, err
	case missing != nil && isPattern(s.Path): // it stays a glob, whatever the working folder is called
		here = strings.NewReplacer(`\`, `\\`, "[", `\[`, "{", `\{`, "*", `\*`, "?", `\?`).Replace(here)
	}
	return filepath.Join(here, s.Path), err
}

// isBuilder reports whether the path only names the format of data_files, as in load_dataset("json", data_files=...).
func (s Source) isBuilder() bool {
	return (s.Files != nil || s.Dir != "") && slices.Contains([]string{"json", "parquet", "csv"}, s.Path)
}

const hubScheme = "hf://datasets/"

// OnHub reports whether a path that [Pin] returned is on the hub.
func OnHub(pinned string) bool { return strings.HasPrefix(pinned, hubScheme) }

type hubName struct{ repo, revision, within string }

var hubPath = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:@(refs/\w+/\w+|[^/]+))?(?:/(.*))?$`)

// parseHubName takes org/name for the hub's unless it looks more like a mistyped path.
func parseHubName(name string) (_ hubName, ok bool) {
	rest, explicit := strings.CutPrefix(name, hubScheme)
	m := hubPath.FindStringSubmatch(rest)
	if m == nil {
		return hubName{}, false
	}
	_, missing := os.Stat(path.Dir(m[1]))
	return hubName{m[1], m[2], m[3]}, explicit || missing != nil && m[3] == "" && !isData(name)
}

type finder struct {
	Source
	notices []string
	split   string
	tree    tree
}

func (f *finder) onHub(ctx context.Context, name hubName, notify func(string)) ([]string, error) {
	repo, err := hub.OpenDataset(ctx, name.repo, hub.Options{Revision: name.revision, Notify: notify})
	if err != nil {
		return nil, err
	}
	f.tree = newRemote(repo)
	return f.at(ctx, path.Clean(name.within))
}

func (f *finder) onDisk(ctx context.Context) ([]string, error) {
	switch {
	case f.isBuilder():
		return f.inFolder(ctx, ".")
	case strings.Contains(f.Path, "://"):
		return nil, errors.New("heed downloads data sets only from the hub, as org/name or hf://datasets/org/name; fetch this one, " +
			"and name the file")
	}
	return f.at(ctx, f.Path)
}

// at finds the split in a file, a folder or a glob.
func (f *finder) at(ctx context.Context, name string) ([]string, error) {
	isDir, err := f.tree.isDir(name)
	switch {
	case isDir:
		return f.inFolder(ctx, name)
	case err != nil && !isPattern(name) && errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("no such file or folder; a data set is a file, a folder, a glob, or a name on the hub, " +
			"as in hf://datasets/org/name")
	case err != nil && !isPattern(name):
		return nil, cmp.Or(errors.Unwrap(err), err)
	case f.Files != nil || f.Dir != "" || f.Config != "" && f.Config != defaultConfig:
		return nil, errors.New("only a folder or a data set on the hub has configurations, data_dir or data_files")
	case err == nil && Usual(f.split) != Train:
		return nil, &NoSplit{f.Path, f.split, []string{Train}}
	case err == nil:
		return []string{name}, nil
	}
	names, err := f.matching("", name)
	if err != nil {
		return nil, err
	}
	return f.choose(names, literalPart(name), true)
}

func (f *finder) inFolder(ctx context.Context, root string) ([]string, error) {
	patterns, dir := f.Files, f.Dir
	if patterns == nil && dir == "" {
		c, err := f.configuration(ctx, root)
		if err != nil {
			return nil, err
		}
		patterns, dir = c.files, c.dir
	}
	if path.IsAbs(dir) {
		root = dir
	} else {
		root = path.Join(root, dir)
	}
	if patterns == nil {
		names, err := f.walk(root)
		if err == nil && len(names) == 0 {
			err = f.nothingIn(root)
		}
		if err != nil {
			return nil, err
		}
		return f.choose(names, root, false)
	}
	splits := slices.Sorted(maps.Keys(patterns))
	i := slices.Index(splits, f.split)
	if i < 0 {
		i = slices.IndexFunc(splits, func(name string) bool { return Usual(name) == Usual(f.split) })
	}
	if i < 0 {
		return nil, &NoSplit{f.Path, f.split, splits}
	}
	var names []string
	for _, pattern := range patterns[splits[i]] {
		matches, err := f.matching(root, pattern)
		if err != nil {
			return nil, fmt.Errorf("data_files %q: %w", pattern, err)
		}
		names = append(names, matches...)
	}
	return names, nil
}
