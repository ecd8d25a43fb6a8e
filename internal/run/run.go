package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/ui"
)

// ReportFile is the name of the page in a run or a study.
const ReportFile = "report.html"

const (
	configFile  = "config.yaml"
	metricsFile = "metrics.jsonl"
	lockFile    = ".heed-lock"
)

var (
	// ErrExists marks the refusal to start a run in a folder that is not empty.
	ErrExists = errors.New("is not empty")
	// ErrLocked marks the refusal to write a folder that another process is writing.
	ErrLocked = errors.New("is in use by another heed process")
)

// A Run is a run folder that this process alone may write, until Close.
// It is not safe for concurrent use.
type Run struct {
	path    string
	disk    disk
	lock    *flock.Flock
	metrics file
	size    int64 // of the whole lines in metrics
	logged  int
	// The log was copied since it last grew, so cutting it back again must not replace that copy.
	backedUp bool
}

// IsRun reports whether path is a run folder. A config.yaml alone doesn't make
// it one, since that may be the user's own file.
func IsRun(path string) bool {
	has := func(name string) bool { return exists(filepath.Join(path, name)) }
	return has(configFile) && (has(lockFile) || has(metricsFile))
}

// Check returns the error that [Create] would, as far as it can tell without
// writing anything. Call it before long work.
func Check(path string) error {
	if IsRun(path) {
		return fmt.Errorf("output_dir %s %w: it holds an earlier run. Go on with that run by `heed resume %s` "+
			"or `resume_from_checkpoint: auto`, or choose another output_dir", path, ErrExists, ui.ShellWord(path))
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("output_dir can't be used: %w", err)
	}
	for _, e := range entries {
		// A killed start leaves the first two, and a fresh volume has the third.
		if name := e.Name(); name != lockFile && !files.IsAside(name) && name != "lost+found" {
			return fmt.Errorf("output_dir %s %w: it holds %q, and no run that `heed resume` or "+
				"`resume_from_checkpoint: auto` could go on with. Choose another output_dir", path, ErrExists, name)
		}
	}
	dir := filepath.Clean(path)
	for !exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("output_dir can't be used: writing in %s: %w", dir, err)
	}
	return nil
}

// Create starts a run in a new or empty folder.
func Create(path string, config []byte) (*Run, error) {
	// A stranger's folder is refused before a lock file is put in it. A run is
	// refused only after, so that a running one is reported as such.
	if !IsRun(path) {
		if err := Check(path); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	return open(path, func(r *Run) error {
		if err := Check(path); err != nil {
			return err
		}
		return r.SetConfig(config)
	})
}

// Open takes over an existing run, and clears away what a kill left half written.
func Open(path string) (*Run, error) {
	if _, err := os.ReadDir(path); err != nil {
		return nil, fmt.Errorf("opening the run: %w", err)
	}
	if !IsRun(path) {
		return nil, fmt.Errorf("%s is not a run folder: give the output_dir of a run, which holds %s and %s",
			path, configFile, metricsFile)
	}
	return open(path, func(*Run) error { return nil })
}

// open locks the folder, calls prepare, and readies the folder for writing.
func open(path string, prepare func(*Run) error) (_ *Run, err error) {
	r := &Run{path: path, disk: osDisk{}, lock: flock.New(filepath.Join(path, lockFile), flock.SetPermissions(0o666))}
	if locked, err := r.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	} else if !locked {
		return nil, fmt.Errorf("%s %w: stop that one first, or choose another output_dir", path, ErrLocked)
	}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if err := prepare(r); err != nil {
		return nil, err
	}
	if err := r.tidy(); err != nil {
		return nil, err
	}
	if err := r.openMetrics(); err != nil {
		return nil, err
	}
	return r, nil
}

// Close syncs the metrics and unlocks the folder. Calling it again does nothing.
func (r *Run) Close() error {
	var err error
	if r.metrics != nil && r.lock.Locked() {
		err = errors.Join(r.metrics.Sync(), r.metrics.Close())
	}
	// The lock file stays: were it removed, two processes could each lock their own.
	return errors.Join(err, r.lock.Unlock())
}

// Path returns the folder, as it was given.
func (r *Run) Path() string { return r.path }

// SetConfig replaces config.yaml.
func (r *Run) SetConfig(config []byte) error { return r.WriteFile(configFile, config) }

// WriteFile atomically creates or replaces a file of the run, and its subfolders.
func (r *Run) WriteFile(name string, data []byte) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q is not a name inside the run folder", name)
	}
	path := filepath.Join(r.path, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := files.Write(path, data); err != nil {
		return fmt.Errorf("%w%s", err, r.adviceOn(err))
	}
	return nil
}

// adviceOn adds to the error of a write that found no room.
func (r *Run) adviceOn(err error) string {
	if !IsRun(r.path) || !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) && !errors.Is(err, unix.EFBIG) {
		return ""
	}
	return "\nEarlier checkpoints are whole. Make room or move the run's folder, and go on with: heed resume " + ui.ShellWord(r.path)
}

// tidy undoes or finishes whatever an interrupted write left behind.
func (r *Run) tidy() error {
	return fs.WalkDir(os.DirFS(r.path), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil {
			return nil // a folder that can't be read, such as lost+found, isn't one we were writing
		}
		path := filepath.Join(r.path, name)
		if original, ok := strings.CutPrefix(name, replacedPrefix); ok {
			err = r.settle(path, filepath.Join(r.path, original))
		} else if files.IsAside(name) {
			err = r.disk.RemoveAll(path)
		} else {
			return nil
		}
		if err == nil && e.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
