package files

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const asidePrefix = ".heed-partial-"

// Aside returns an unused, hidden name in the same folder as path.
func Aside(path string) string {
	return filepath.Join(filepath.Dir(path), asidePrefix+rand.Text())
}

// IsAside reports whether path came from [Aside]. Such a file is garbage once
// its writer has gone.
func IsAside(path string) bool {
	return strings.HasPrefix(filepath.Base(path), asidePrefix)
}

// Write creates or replaces the file at path. Its folder must exist.
func Write(path string, data []byte) error { return WriteWith(path, writerOf(data)) }

func writerOf(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// WriteWith is [Write] for contents that a function writes. If that fails, the file is as it was.
func WriteWith(path string, write func(io.Writer) error) error {
	if err := replace(path, write); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// Create is [Write] for a file that must not exist. If it does by the time data is written,
// data is kept under another name, which the error gives.
func Create(path string, data []byte) error { return CreateWith(path, writerOf(data)) }

// CreateWith is [Create] for contents that a function writes.
func CreateWith(path string, write func(io.Writer) error) error {
	kept := path + "." + rand.Text()[:8]
	if err := replace(kept, write); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	err := os.Link(kept, path) // unlike a rename, it never replaces
	if err == nil {
		err = os.Remove(kept)
	} else if _, missing := os.Lstat(path); missing != nil {
		err = os.Rename(kept, path) // a file system without links
	}
	if err != nil {
		return fmt.Errorf("%w; what was to be written is in %s", err, kept)
	}
	return SyncDir(filepath.Dir(path))
}

func replace(path string, write func(io.Writer) error) error {
	// Not os.CreateTemp, whose files only their owner can read.
	f, err := os.OpenFile(Aside(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	buffered := bufio.NewWriterSize(f, 1<<16)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a folder, new and renamed, survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network and FUSE file systems can't sync a folder
	}
	return err
}
