package play

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/play/openenv"
)

// A Pair is one game, as training and an evaluation each name it.
type Pair struct{ Trained, Evaluated Game }

// Overlap finds the games of a set that are also trained on, whatever they are called there.
// It goes by all the games that the set's name gives, and not by the sample that is played.
func (l *Loader) Overlap(ctx context.Context, trained []Game, evaluated *Set) ([]Pair, error) {
	if pairs := match(trained, evaluated.whole, Game.identities); pairs != nil || evaluated.opening == nil {
		return pairs, nil
	}
	// A server may give one game under several names. That is only a suspicion until the two are seen to start alike.
	aliases, err := l.aliases(ctx, trained, evaluated.whole)
	if err != nil {
		return nil, err
	}
	suspects := match(trained, evaluated.whole, aliases)
	const tried = 3
	for _, p := range suspects[:min(len(suspects), tried)] {
		a, b := l.client.Episode(serverGame(p.Trained.Name)), p.Evaluated.Episode()
		if err := env.Play(ctx, resetOnly{}, []*env.Episode{a, b}, env.Rollout{Batch: 1, MaxSteps: 1}); err != nil {
			return nil, err
		}
		if a.Lost == nil && b.Lost == nil && a.State.Observation == b.State.Observation {
			return suspects, nil
		}
	}
	return nil, nil
}

// match pairs each evaluated game with a trained one that has a key in common with it.
func match(trained, evaluated []Game, keys func(Game) []string) (pairs []Pair) {
	index := map[string]int{}
	for i, g := range trained {
		for _, key := range keys(g) {
			index[key] = i
		}
	}
	for _, g := range evaluated {
		for _, key := range keys(g) {
			if i, ok := index[key]; ok {
				pairs = append(pairs, Pair{trained[i], g})
				break
			}
		}
	}
	return pairs
}

// alfredTrial is the folder of one of ALFWorld's games. Its name is unique over all splits and releases.
var alfredTrial = regexp.MustCompile(`trial_T\d{8}_\d{6}_\d+`)

// identities are texts that only the same game has too.
func (g Game) identities() []string {
	if h, err := alfworld.ParseHouses(g.Name); err == nil {
		h.Sort = "" // a seed has the same room and task in every sort of house
		return []string{h.String()}
	}
	if !isPath(g.Name) {
		return []string{g.Name}
	}
	keys := alfredTrial.FindAllString(g.Name, -1)
	if g.Episode != nil {
		return append(keys, fmt.Sprint("content ", g.Episode().Seed))
	}
	return keys
}

func isPath(name string) bool {
	return !IsRemote(name) && !alfworld.IsHouse(name) && !strings.HasPrefix(name, ownPrefix)
}

// aliases gives a server's game the names that it may also go by: its entry in the task list, if that tells it from
// the others, and for a bare seed the training task that servers commonly take for it.
func (l *Loader) aliases(ctx context.Context, sides ...[]Game) (func(Game) []string, error) {
	splits, err := l.client.Splits(ctx)
	if err != nil {
		return nil, err
	}
	var tasks []openenv.Game
	if split := trainingSplit(splits); split != "" {
		if tasks, err = l.client.Games(ctx, split); err != nil {
			return nil, err
		}
	}
	entry := func(g Game) string { return string(files.JSON(g.Columns)) }
	common := map[string]bool{}
	for _, games := range sides {
		seen := map[string]bool{}
		for _, g := range games {
			text := entry(g)
			common[text], seen[text] = common[text] || seen[text], true
		}
	}
	return func(g Game) []string {
		switch named := serverGame(g.Name); {
		case !IsRemote(g.Name):
			return nil
		case named.Split == "" && len(tasks) > 0:
			return []string{tasks[named.Seed%uint64(len(tasks))].Name()}
		case g.Task != "" && g.Columns != nil && !common[entry(g)]:
			return []string{g.Name, entry(g)}
		}
		return []string{g.Name}
	}, nil
}

// serverGame reads a name that [openenv.Game.Name] gave.
func serverGame(name string) (g openenv.Game) {
	split, index := path.Split(strings.TrimPrefix(name, remotePrefix))
	g.Seed, _ = strconv.ParseUint(index, 10, 64)
	g.Split = strings.TrimSuffix(split, "/")
	return g
}

// Named returns the games that a data set's rows name, for [Loader.Overlap] alone. A relative path may lie in folder.
// Files are read only where a name does not tell the game, and rows whose files are gone go by their names.
func Named(ctx context.Context, names []string, folder string) ([]Game, error) {
	games := make([]Game, len(names))
	var unknown []int
	for i, name := range names {
		if games[i].Name = name; isPath(name) && !alfredTrial.MatchString(name) {
			unknown = append(unknown, i)
		}
	}
	for _, base := range []string{"", folder} {
		var found []int
		var paths []string
		for _, i := range unknown {
			if name := filepath.Join(base, names[i]); games[i].Episode == nil && alfworld.Exists(name) {
				found, paths = append(found, i), append(paths, name)
			}
		}
		loaded, _ := new(alfworld.Loader).LoadEach(ctx, paths) // a column named game may hold anything
		for k, g := range loaded {
			games[found[k]].Episode = g.Episode
		}
	}
	return games, ctx.Err()
}
