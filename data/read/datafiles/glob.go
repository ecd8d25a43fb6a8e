package datafiles

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

func isPattern(name string) bool { return strings.ContainsAny(name, `*?[{\`) }

// literalPart is the folder that all of a pattern's matches are in.
func literalPart(pattern string) string {
	for isPattern(pattern) {
		pattern = path.Dir(pattern)
	}
	return pattern
}

// matching lists the files that a pattern matches, and those in the folders that it matches. ** is any number of folders.
func (f *finder) matching(root, pattern string) ([]string, error) {
	if path.IsAbs(pattern) {
		root = "/"
	}
	matches := []string{path.Join(root, pattern)}
	if _, err := f.tree.isDir(matches[0]); err != nil {
		pattern = path.Clean(pattern)
		base := literalPart(pattern)
		rest := strings.TrimPrefix(strings.TrimPrefix(pattern, base+"/"), "/")
		view := globView{f.tree, path.Join(root, base), rest, map[string]string{}}
		// datasets takes **.jsonl to mean any depth.
		if matches, err = doublestar.Glob(view, strings.ReplaceAll(rest, "**.", "**/*."), doublestar.WithFailOnIOErrors()); err != nil {
			return nil, err
		}
		for i, match := range matches {
			matches[i] = path.Join(view.root, match)
		}
	}
	var files []string
	for _, match := range matches {
		if isDir, err := f.tree.isDir(match); isDir {
			inside, err := f.walk(match)
			if err != nil {
				return nil, err
			}
			files = append(files, inside...)
		} else if err == nil {
			files = append(files, match)
		}
	}
	slices.Sort(files)
	if files = slices.Compact(files); len(files) == 0 {
		return nil, errors.New("no file matches")
	}
	if data := f.sift(files); len(data) > 0 {
		return data, nil
	}
	return files, nil
}

// A globView is a tree as a pattern sees it. Hidden files are left out unless the pattern names one, and ** enters no
// run folder, and no folder a second time through a link.
type globView struct {
	tree          tree
	root, pattern string
	seen          map[string]string // the path by which each folder was first reached
}

func (v globView) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (v globView) Stat(name string) (fs.FileInfo, error) {
	isDir, err := v.tree.isDir(path.Join(v.root, name))
	if err != nil {
		return nil, fs.ErrNotExist // a broken link too
	}
	return entry{name: path.Base(name), isDir: isDir}, nil
}

func (v globView) ReadDir(name string) (entries []fs.DirEntry, err error) {
	dir := path.Join(v.root, name)
	if strings.Contains(v.pattern, "**") {
		id := v.tree.identity(dir)
		if v.seen[id] = cmp.Or(v.seen[id], dir); id == "" && name != "." || v.seen[id] != dir {
			return nil, nil
		}
	}
	names, err := v.tree.list(dir)
	for _, child := range names {
		if info, err := v.Stat(path.Join(name, child)); err == nil && (child[0] != '.' || strings.Contains("/"+v.pattern, "/.")) {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	return entries, err
}

// An entry has what a glob asks of a file.
type entry struct {
	fs.FileInfo
	name  string
	isDir bool
}

func (e entry) Name() string { return e.name }
func (e entry) IsDir() bool  { return e.isDir }

func (e entry) Mode() fs.FileMode {
	if e.isDir {
		return fs.ModeDir
	}
	return 0
}
