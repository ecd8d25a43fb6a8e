package download

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits for the lock file at path and returns the function that releases it. The kernel
// releases it too when its holder dies. It is the kind of lock that Python's filelock takes.
func (c Client) Lock(ctx context.Context, path, what string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetPermissions(0o664))
	held, err := lock.TryLock()
	if err == nil && !held {
		c.Notify("waiting for another process that is downloading " + what)
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { lock.Unlock() }, nil
}
