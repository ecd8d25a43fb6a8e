package run

import (
	"io"
	"os"

	"github.com/heed/heed/internal/files"
)

// A disk makes every change that logging and saving need, so that tests can
// fail each one in turn.
type disk interface {
	Append(path string) (file, error) // creates the file if need be
	MkdirAll(path string) error
	Rename(from, to string) error
	RemoveAll(path string) error
	SyncDir(path string) error
}

type file interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
}

type osDisk struct{}

func (osDisk) Append(path string) (file, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (osDisk) MkdirAll(path string) error   { return os.MkdirAll(path, 0o777) }
func (osDisk) Rename(from, to string) error { return os.Rename(from, to) }
func (osDisk) RemoveAll(path string) error  { return os.RemoveAll(path) }
func (osDisk) SyncDir(path string) error    { return files.SyncDir(path) }
