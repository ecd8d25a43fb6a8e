package run

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/files"
)

const (
	checkpointPrefix = "checkpoint-"
	// A checkpoint waits under this prefix while another of its step takes its place.
	replacedPrefix = ".heed-replaced-"
)

// A Checkpoint is a folder named checkpoint-N.
type Checkpoint = struct {
	Step int
	Dir  string
}

// Checkpoints lists the checkpoints in any folder, TRL's included, oldest first.
// It neither locks nor verifies them.
func Checkpoints(path string) ([]Checkpoint, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var found []Checkpoint
	for _, e := range entries {
		step, err := strconv.Atoi(strings.TrimPrefix(e.Name(), checkpointPrefix))
		if err != nil || step < 0 || e.Name() != checkpointName(step) {
			continue
		}
		// A link counts: it may lead to a checkpoint moved to a larger disk.
		if !e.Type().IsRegular() {
			found = append(found, Checkpoint{step, filepath.Join(path, e.Name())})
		}
	}
	slices.SortFunc(found, func(a, b Checkpoint) int { return cmp.Compare(a.Step, b.Step) })
	return found, nil
}

func checkpointName(step int) string { return checkpointPrefix + strconv.Itoa(step) }

// Save writes a checkpoint, calling each file's function in turn, in the order of
// their names. Only once it is safely in place are all but the newest keep
// checkpoints removed; 0 keeps all. If writing fails, the earlier checkpoints,
// one of the same step included, are as they were.
func (r *Run) Save(step, keep int, files map[string]func(io.Writer) error) error {
	dir := filepath.Join(r.path, checkpointName(step))
	if err := r.save(dir, step, files); err != nil {
		r.tidy() // frees the space; what it can't do now, the next Open will
		return fmt.Errorf("saving %s: %w%s", dir, err, r.adviceOn(err))
	}
	if err := r.prune(step, keep); err != nil {
		return fmt.Errorf("%s is saved, but removing older checkpoints failed: %w", dir, err)
	}
	return nil
}

func (r *Run) save(dir string, step int, paths map[string]func(io.Writer) error) error {
	// A resume from here won't log these steps again.
	if err := r.metrics.Sync(); err != nil {
		return err
	}
	aside := files.Aside(dir)
	if err := r.writeCheckpoint(aside, step, paths); err != nil {
		return err
	}
	if exists(dir) {
		if err := r.disk.Rename(dir, filepath.Join(r.path, replacedPrefix+checkpointName(step))); err != nil {
			return err
		}
	}
	if err := r.disk.Rename(aside, dir); err != nil {
		return err
	}
	return r.disk.SyncDir(r.path)
}

func (r *Run) writeCheckpoint(dir string, step int, contents map[string]func(io.Writer) error) error {
	m := manifest{Format: format, Step: step, Files: map[string]digest{}}
	folders := map[string]bool{".": true}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if _, err := filepath.Localize(name); err != nil || name == manifestFile {
			return fmt.Errorf("a checkpoint can't hold a file named %q", name)
		}
		var err error
		if m.Files[name], err = r.writeSynced(filepath.Join(dir, name), contents[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for folder := filepath.Dir(name); !folders[folder]; folder = filepath.Dir(folder) {
			folders[folder] = true
		}
	}
	_, err := r.writeSynced(filepath.Join(dir, manifestFile), func(w io.Writer) error {
		return files.WriteIndented(w, m)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", manifestFile, err)
	}
	for folder := range folders {
		if err := r.disk.SyncDir(filepath.Join(dir, folder)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) writeSynced(path string, write func(io.Writer) error) (d digest, err error) {
	if err := r.disk.MkdirAll(filepath.Dir(path)); err != nil {
		return d, err
	}
	f, err := r.disk.Append(path)
	if err != nil {
		return d, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	// The buffer also remembers a failed write that the caller overlooked.
	w := bufio.NewWriterSize(io.MultiWriter(f, &d), 1<<20)
	if err := write(w); err != nil {
		return d, err
	}
	if err := w.Flush(); err != nil {
		return d, err
	}
	return d, f.Sync()
}

// prune removes the checkpoint that the one of step replaced, and those beyond keep.
func (r *Run) prune(step, keep int) error {
	if err := r.tidy(); err != nil || keep <= 0 {
		return err
	}
	others, err := Checkpoints(r.path)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(c Checkpoint) bool { return c.Step == step })
	for _, c := range others[:max(0, len(others)-(keep-1))] {
		if err := r.discard(c.Dir); err != nil {
			return err
		}
	}
	return nil
}

// settle deals with a checkpoint that made way for another: it is put back if
// the other never arrived.
func (r *Run) settle(replaced, dir string) error {
	if exists(dir) {
		return r.discard(replaced)
	}
	return r.disk.Rename(replaced, dir)
}

// discard takes away a checkpoint's name before its files, so that a kill never
// leaves half of one under that name.
func (r *Run) discard(dir string) error {
	aside := files.Aside(dir)
	if err := r.disk.Rename(dir, aside); err != nil {
		return err
	}
	if err := r.disk.SyncDir(r.path); err != nil {
		return err
	}
	return r.disk.RemoveAll(aside)
}
