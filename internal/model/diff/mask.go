package diff

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/heed/heed/internal/model/weights"
)

// CheckMaskPath lets only a mask be replaced, since a slip could name a model's weights.
func CheckMaskPath(path string) error {
	if old, err := weights.OpenMask(path); err == nil {
		old.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is there already, and is not a mask; choose another name", path)
	}
	if err := unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("can't write in the folder %s: %w", filepath.Dir(path), err)
	}
	return nil
}
