// Package export writes a model so that a server prompts and stops it as training did: as a plain Hugging Face folder ([Plan]),
// or as a GGUF file for llama.cpp with a Modelfile for Ollama ([PlanGGUF]).
package export

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/files"
)

// Files gives the writer of each file of a folder, by name.
type Files map[string]func(io.Writer) error

// CheckFolder says whether dir is new or empty, but for what a killed export left.
func CheckFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(filepath.Clean(dir)); err == nil {
			return fmt.Errorf("%s is a link to %s, which does not exist; make that folder, or name another with -o", dir, target)
		}
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; name a new or empty folder with -o", err)
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !files.IsAside(e.Name()) }) {
		return fmt.Errorf("%s is not empty, and an export overwrites nothing; name another folder with -o", dir)
	}
	return nil
}

// Write makes the folder, which appears whole or not at all. An empty folder that is there already
// may be a mount point, which can't be replaced: the files are moved into it, config.json last.
func (paths Files) Write(dir string) error {
	dir = filepath.Clean(dir)
	_, missing := os.Stat(dir)
	aside := files.Aside(dir)
	if missing == nil {
		aside = files.Aside(filepath.Join(dir, modelConfig))
	}
	if err := os.MkdirAll(aside, 0o777); err != nil {
		return fmt.Errorf("can't write in %s: %w; name another folder with -o", filepath.Dir(aside), errors.Unwrap(err))
	}
	defer os.RemoveAll(aside)

	names := slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(name string) bool { return name == modelConfig })
	names = append(names, modelConfig)
	for _, name := range names {
		if err := writeSynced(filepath.Join(aside, name), paths[name]); err != nil {
			return fmt.Errorf("writing %s: %w", filepath.Join(dir, name), err)
		}
	}
	if err := errors.Join(files.SyncDir(aside), CheckFolder(dir)); err != nil { // the writing may have taken minutes
		return err
	}
	if missing != nil {
		if err := os.Rename(aside, dir); err != nil {
			return err
		}
		return files.SyncDir(filepath.Dir(dir))
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(aside, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return files.SyncDir(dir)
}

func writeSynced(path string, write func(io.Writer) error) (err error) {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	w := bufio.NewWriter(f)
	if err := write(w); err != nil {
		return err
	}
	return errors.Join(w.Flush(), f.Sync())
}
