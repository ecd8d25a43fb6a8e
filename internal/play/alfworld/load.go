package alfworld

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/heed/heed/internal/files"
)

const (
	gameFile    = "game.tw-pddl"
	maxFileSize = 16 << 20 // real games are under 200 kB
)

// Loader finds and parses games. Games from one Loader share their parsed rules.
// The zero value is ready, and it is safe for concurrent use.
//
// A name is one of
//
//	house:7                        a generated house
//	path/game.tw-pddl              a file
//	path                           a folder, or a tar archive: plain, gzip or xz
//	games.tar.xz/inner/path        a file or folder inside an archive
//
// A relative path that does not exist is looked for under $ALFWORLD_DATA, which may
// itself be an archive. A name may also begin with "$ALFWORLD_DATA" or "~/".
type Loader struct {
	mu    sync.Mutex
	rules map[rulesKey]*rules
}

func (l *Loader) rulesFor(key rulesKey) (*rules, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r, ok := l.rules[key]; ok {
		return r, nil
	}
	r, err := parseRules(key)
	if err != nil {
		return nil, err
	}
	if l.rules == nil {
		l.rules = map[rulesKey]*rules{}
	}
	l.rules[key] = r
	return r, nil
}

func (l *Loader) read(name string, r io.Reader) (*Game, error) {
	text := bytes.NewBuffer(make([]byte, 0, 128<<10))
	if _, err := text.ReadFrom(io.LimitReader(r, maxFileSize+1)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if text.Len() > maxFileSize {
		return nil, fmt.Errorf("%s: not a game: it is larger than %d MiB", name, maxFileSize>>20)
	}
	f, err := decodeFile(files.Text(text.Bytes()))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l.build(name, f)
}

// Load returns the game with this name. A folder or archive must hold exactly one.
func (l *Loader) Load(ctx context.Context, name string) (*Game, error) {
	games, err := l.LoadEach(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	return games[0], nil
}

// LoadEach is Load for many names, which may repeat. It reads each archive only once.
func (l *Loader) LoadEach(ctx context.Context, names []string) ([]*Game, error) {
	games := make([]*Game, len(names))
	var sources []source
	wanted := map[source]map[string][]int{} // inner path to places in names
	for i, name := range names {
		err := ctx.Err()
		if err != nil {
			return nil, err
		}
		if IsHouse(name) {
			if games[i], err = l.loadHouse(name); err != nil {
				return nil, err
			}
			continue
		}
		s, inner, err := locate(name)
		if err != nil {
			return nil, err
		}
		if wanted[s] == nil {
			sources, wanted[s] = append(sources, s), map[string][]int{}
		}
		wanted[s][inner] = append(wanted[s][inner], i)
	}
	for _, s := range sources {
		if err := l.pick(ctx, s, wanted[s], games); err != nil {
			return nil, err
		}
	}
	if i := slices.Index(games, nil); i >= 0 {
		return nil, noGame(names[i])
	}
	return games, nil
}

// pick fills in the games that are wanted from one source.
func (l *Loader) pick(ctx context.Context, s source, wanted map[string][]int, games []*Game) error {
	return s.walk(ctx, func(inner string, r io.Reader) (more bool, err error) {
		var g *Game
		for asked := range lineage(inner) {
			for _, i := range wanted[asked] {
				if games[i] != nil {
					return false, fmt.Errorf("%s holds more than one game: name one, such as %s", s.name(asked), games[i].name)
				}
				if g == nil {
					if g, err = l.read(s.name(inner), r); err != nil {
						return false, err
					}
				}
				games[i] = g
			}
		}
		delete(wanted, inner) // a file cannot turn up again, whereas a folder can
		return len(wanted) > 0, nil
	})
}

// lineage yields a path inside a source and the folders above it, up to ".".
func lineage(inner string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(inner) && inner != "." {
			inner = path.Dir(inner)
		}
	}
}

// LoadAll returns every game under a name, sorted by name. The empty name is $ALFWORLD_DATA,
// and house:A-B is the houses of seeds A to B, in that order.
func (l *Loader) LoadAll(ctx context.Context, name string) ([]*Game, error) {
	if IsHouse(name) {
		houses, err := ParseHouses(name)
		if err != nil {
			return nil, err
		}
		return l.LoadEach(ctx, houses.Names())
	}
	s, folder, err := locate(name)
	if err != nil {
		return nil, err
	}
	var games []*Game
	err = s.walk(ctx, func(inner string, r io.Reader) (bool, error) {
		if !slices.Contains(slices.Collect(lineage(inner)), folder) {
			return true, nil
		}
		g, err := l.read(s.name(inner), r)
		games = append(games, g)
		return true, err
	})
	if err != nil {
		return nil, err
	}
	if len(games) == 0 {
		return nil, noGame(s.name(folder))
	}
	slices.SortFunc(games, func(a, b *Game) int { return strings.Compare(a.name, b.name) })
	return games, nil
}

func noGame(name string) error { return fmt.Errorf("%s: there is no %s there", name, gameFile) }
