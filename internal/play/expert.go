package play

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/play/alfworld"
)

// Expert is the [env.Expert] of ALFWorld and the house. It finds the games that rows name.
type Expert struct {
	Games string // env.games: where a row's game is looked for

	loader alfworld.Loader
	read   map[string]*alfworld.Game // from files. Houses are not kept: one is made again in an instant.
}

// nameOf is the row's game as the loader knows it, or "".
func (x *Expert) nameOf(e *data.Episode) (string, error) {
	name, ok := e.ColumnText(data.GameColumn)
	if !ok {
		return "", fmt.Errorf("%s: column %q must name a game, and not hold a list or an object", e.Where, data.GameColumn)
	}
	if IsRemote(name) {
		return "", fmt.Errorf("%s: the expert knows only ALFWorld's games, and %q was played on an OpenEnv server", e.Where, name)
	}
	if name == "" || alfworld.IsHouse(name) || x.Games == "" || alfworld.IsHouse(x.Games) || IsRemote(x.Games) {
		return name, nil
	}
	switch {
	case reachable(name) || strings.HasPrefix(name, "~/") || name[0] == '$':
		return name, nil
	case filepath.IsAbs(name):
		return x.moved(name), nil
	}
	return filepath.Join(x.Games, name), nil
}

// reachable reports whether a path exists, or leads into an archive, and so runs through a file.
func reachable(path string) bool {
	_, err := os.Stat(path)
	return err == nil || errors.Is(err, syscall.ENOTDIR)
}

// moved finds in env.games a game that was collected where it no longer is, by the longest end of its path that is there.
// An archive must have kept its name. A wrong match is caught when the row is replayed.
func (x *Expert) moved(path string) string {
	info, err := os.Stat(x.Games)
	archive := err == nil && !info.IsDir()
	parts := strings.Split(path, string(filepath.Separator))
	for i, part := range parts {
		if found := filepath.Join(x.Games, filepath.Join(parts[i+1:]...)); archive && part == info.Name() || !archive && i+1 < len(parts) &&
			reachable(found) {
			return found
		}
	}
	return path
}

// Plays implements [env.Expert].
func (x *Expert) Plays(e *data.Episode) bool {
	name, _ := e.ColumnText(data.GameColumn) // fetching reports a wrong value
	return e.Column(data.GameColumn) != nil && !IsRemote(name)
}

// Fetch reads the files that the episodes name, with one pass over each archive.
func (x *Expert) Fetch(ctx context.Context, episodes []*data.Episode) error {
	var names []string
	for _, e := range episodes {
		name, err := x.nameOf(e)
		if err != nil {
			return err
		}
		if name != "" && !alfworld.IsHouse(name) {
			names = append(names, name)
		}
	}
	loaded, err := x.loader.LoadEach(ctx, names)
	if err != nil {
		return fmt.Errorf("%w; set env.games to the folder or archive that holds them (it is %s)", err, cmp.Or(x.Games, "$ALFWORLD_DATA"))
	}
	x.read = make(map[string]*alfworld.Game, len(names))
	for i, name := range names {
		x.read[name] = loaded[i]
	}
	return nil
}

// game returns the game of a row that was fetched.
func (x *Expert) game(e *data.Episode) (*alfworld.Game, error) {
	name, err := x.nameOf(e)
	switch {
	case err != nil:
		return nil, err
	case name == "":
		return nil, fmt.Errorf("%s: column %q is empty; it must name the game that the row was played in", e.Where, data.GameColumn)
	case !alfworld.IsHouse(name):
		return x.read[name], nil
	}
	g, err := x.loader.Load(context.Background(), name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Where, err)
	}
	return g, nil
}

// Rewordings implements [env.Expert].
func (*Expert) Rewordings(task string) []string { return alfworld.Rewordings(task) }
