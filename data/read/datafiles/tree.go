package datafiles

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/hub"
)

// A tree is files in folders, here or on the hub.
type tree interface {
	isDir(name string) (bool, error)
	list(dir string) ([]string, error) // sorted
	// identity is the same for folders that are one, and "" for a folder that holds no data.
	identity(dir string) string
	// fetch returns the paths of the files on this machine.
	fetch(ctx context.Context, names []string) ([]string, error)
}

type local struct{}

func (local) isDir(name string) (bool, error) {
	info, err := os.Stat(name)
	return err == nil && info.IsDir(), err
}

func (local) list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (local) identity(dir string) string {
	if isRun(dir) { // a run's logs are JSONL too
		return ""
	}
	dir, _ = filepath.Abs(dir)
	dir, _ = filepath.EvalSymlinks(dir)
	return dir
}

// isRun recognises a folder that heed trained into, by the files that every format of one has.
func isRun(dir string) bool {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	return has("config.yaml") && (has(".heed-lock") || has("metrics.jsonl"))
}

func (local) fetch(_ context.Context, names []string) ([]string, error) { return names, nil }

type remote struct {
	repo    *hub.Dataset
	folders map[string][]string
}

func newRemote(repo *hub.Dataset) remote {
	r := remote{repo, map[string][]string{".": {}}}
	for _, name := range repo.Files {
		for known := false; !known; name = path.Dir(name) {
			dir := path.Dir(name)
			_, known = r.folders[dir]
			r.folders[dir] = append(r.folders[dir], path.Base(name))
		}
	}
	for _, names := range r.folders {
		slices.Sort(names)
	}
	return r
}

func (r remote) isDir(name string) (bool, error) {
	_, isDir := r.folders[name]
	if _, listed := slices.BinarySearch(r.folders[path.Dir(name)], path.Base(name)); !isDir && !listed {
		return false, fs.ErrNotExist
	}
	return isDir, nil
}

func (r remote) list(dir string) ([]string, error) {
	if names, ok := r.folders[dir]; ok {
		return names, nil
	}
	return nil, &fs.PathError{Op: "open", Path: dir, Err: fs.ErrNotExist}
}

func (remote) identity(dir string) string { return dir }

func (r remote) fetch(ctx context.Context, names []string) ([]string, error) {
	return r.repo.Fetch(ctx, names)
}
