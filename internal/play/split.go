package play

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/play/alfworld"
)

// This file decides what a job that names no games trains on. It is never what a benchmark keeps for evaluation.

const trainSplit = "train"

var evaluationSplit = regexp.MustCompile(`(?i)^(tests?|val|valid|validation|dev|eval|seen|unseen)([_-]\w+)?$`)

// trainingSplit is the one of a server's splits to train on, or "" if none is clearly meant for that.
func trainingSplit(splits []string) string {
	switch {
	case slices.Contains(splits, trainSplit):
		return trainSplit
	case len(splits) == 1 && !evaluationSplit.MatchString(splits[0]):
		return splits[0]
	}
	return ""
}

// loadTrainingGames returns the games in the train folders of $ALFWORLD_DATA or, if it has none, those that are in no split.
func loadTrainingGames(ctx context.Context, sample int) (*Set, error) {
	root := filepath.Dir(filepath.Clean(os.Getenv("ALFWORLD_DATA"))) // its own name may be that of a split
	splitOf := func(game string) (split string) {
		inner := strings.TrimPrefix(game, root)
		for folder := range strings.SplitSeq(filepath.Dir(inner), string(filepath.Separator)) {
			if folder == trainSplit || evaluationSplit.MatchString(folder) {
				split = folder
			}
		}
		return split
	}
	games, err := new(alfworld.Loader).LoadAll(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, wanted := range []string{trainSplit, ""} {
		other := func(g *alfworld.Game) bool { return splitOf(g.Name()) != wanted }
		if kept := slices.DeleteFunc(slices.Clone(games), other); len(kept) > 0 {
			return newSet("$ALFWORLD_DATA", kept, sample)
		}
	}
	return nil, fmt.Errorf("$ALFWORLD_DATA has no train split, only games for evaluation, such as %s; name the games to play",
		games[0].Name())
}
