package job

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/heed/heed/internal/hub"
)

// House names a small untrained model whose vocabulary is the built-in house's words.
const House = "scratch:house"

// Resolve is [hub.Resolve], and also knows [House], whose weights it draws from the seed.
func Resolve(ctx context.Context, name string, seed int64, o hub.Options) (dir, commit string, err error) {
	if name == House {
		dir, err = writeHouse(seed)
		return dir, "", err
	}
	if strings.HasPrefix(name, "scratch:") {
		return "", "", fmt.Errorf("the only untrained model is %s, not %s: %w", House, name, fs.ErrNotExist)
	}
	return hub.Resolve(ctx, name, o)
}
