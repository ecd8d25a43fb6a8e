package corpus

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
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/alfworld"
)

const gameColumn = "game"

// A library finds the games that rows name.
type library struct {
	source string // env.games
	loader alfworld.Loader
	read   map[string]*alfworld.Game // from files. Houses are not kept: one is made again in an instant.
}

// nameOf is the row's game as the loader knows it, or "".
func (l *library) nameOf(e *data.Episode) (string, error) {
	c, err := readCell(e, gameColumn)
	if play.IsRemote(c.text) {
		return "", fmt.Errorf("%s: the counterfactual filter, like relabelling, needs ALFWorld's expert, and %q was played on an OpenEnv server", e.Where, c.text)
	}
	if err != nil || c.text == "" || alfworld.IsHouse(c.text) || l.source == "" || alfworld.IsHouse(l.source) || play.IsRemote(l.source) {
		return c.text, err
	}
	switch {
	case reachable(c.text) || strings.HasPrefix(c.text, "~/") || c.text[0] == '$':
		return c.text, nil
	case filepath.IsAbs(c.text):
		return l.moved(c.text), nil
	}
	return filepath.Join(l.source, c.text), nil
}

// reachable reports whether a path exists, or leads into an archive, and so runs through a file.
func reachable(path string) bool {
	_, err := os.Stat(path)
	return err == nil || errors.Is(err, syscall.ENOTDIR)
}

// moved finds in env.games a game that was collected where it no longer is, by the longest end of its path that is there.
// An archive must have kept its name. A wrong match is caught when the row is replayed.
func (l *library) moved(path string) string {
	info, err := os.Stat(l.source)
	archive := err == nil && !info.IsDir()
	parts := strings.Split(path, string(filepath.Separator))
	for i, part := range parts {
		if found := filepath.Join(l.source, filepath.Join(parts[i+1:]...)); archive && part == info.Name() || !archive && i+1 < len(parts) && reachable(found) {
			return found
		}
	}
	return path
}

// fetch reads the files that the episodes name, with one pass over each archive.
func (l *library) fetch(ctx context.Context, episodes []*data.Episode) error {
	var names []string
	for _, e := range episodes {
		name, err := l.nameOf(e)
		if err != nil {
			return err
		}
		if name != "" && !alfworld.IsHouse(name) {
			names = append(names, name)
		}
	}
	loaded, err := l.loader.LoadEach(ctx, names)
	if err != nil {
		return err
	}
	l.read = make(map[string]*alfworld.Game, len(names))
	for i, name := range names {
		l.read[name] = loaded[i]
	}
	return nil
}

// game returns the game of a row that was fetched.
func (l *library) game(e *data.Episode) (*alfworld.Game, error) {
	name, err := l.nameOf(e)
	switch {
	case err != nil:
		return nil, err
	case name == "":
		return nil, fmt.Errorf("%s: column %q is empty; it must name the game that the row was played in", e.Where, gameColumn)
	case !alfworld.IsHouse(name):
		return l.read[name], nil
	}
	g, err := l.loader.Load(context.Background(), name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Where, err)
	}
	return g, nil
}

// A replay is a row played again in its game.
type replay struct {
	*alfworld.Game
	exchanges []data.Exchange
	commands  []string
	detours   []bool // wrong under the row's own task
}

// replay fails with [alfworld.ErrUnknownTask] if the expert does not understand the row's task.
func (l *library) replay(e *data.Episode) (r replay, err error) {
	if r.Game, err = l.game(e); err != nil {
		return r, err
	}
	r.exchanges = e.Exchanges("")
	for _, x := range r.exchanges {
		r.commands = append(r.commands, x.Action)
	}
	r.detours, err = r.Wrong(r.commands, e.Task)
	return r, err
}

// madeWrong tells, for each exchange, whether the action is right under the row's task and wrong under swap.
// It is nil if none is, or the expert does not understand swap.
func (r replay) madeWrong(swap string) ([]bool, error) {
	wrong, err := r.Wrong(r.commands, swap)
	if errors.Is(err, alfworld.ErrUnknownTask) {
		return nil, nil
	}
	some := false
	for i := range wrong {
		wrong[i] = wrong[i] && !r.detours[i]
		some = some || wrong[i]
	}
	if !some {
		return nil, err
	}
	return wrong, nil
}

// verify checks that the row saw what its game shows, and fills in the exchanges' admissible commands. A row
// may add lines of its own, or words before the game's, and may word the task otherwise.
func verify(ctx context.Context, e *data.Episode, g *alfworld.Game, exchanges []data.Exchange) error {
	play := g.Start()
	for i, x := range exchanges {
		state := play.State()
		shown, _, _ := strings.Cut(alfworld.TrimBanner(state.Observation), "Your task is to: ")
		if shown = strings.TrimSpace(shown); !endsLine(x.Observation, shown) {
			return fmt.Errorf("%s was not played in %s: before response %d the game shows %.200q, but the row has %.200q; "+
				"check column %q, and that env.games has the release of the games that was played", e.Where, g.Name(), x.Index+1, shown, x.Observation, gameColumn)
		}
		exchanges[i].Admissible = state.Admissible
		if _, err := play.Step(ctx, x.Action); err != nil {
			return fmt.Errorf("%s: %w", e.Where, err)
		}
	}
	return nil
}

// endsLine reports whether text has sentence, and does not go on with it: "shelf has egg" is not "shelf has egg mug".
func endsLine(text, sentence string) bool {
	_, rest, found := strings.Cut(text, sentence)
	rest, _, _ = strings.Cut(rest, "\n")
	return found && (strings.HasSuffix(sentence, ".") || strings.TrimSpace(rest) == "")
}

// where says where games are looked for.
func (l *library) where() string { return cmp.Or(l.source, "$ALFWORLD_DATA") }
