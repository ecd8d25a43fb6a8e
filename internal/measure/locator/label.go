package locator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/ui"
)

// The first is in heed eval's transcripts, and the second is BIG-Bench Mistake's name.
const ownColumn, usualColumn = "first_mistake", "mistake_index"

// GameColumn names the game that a locator's training row is about. It is not [data.GameColumn], since the row is no play of that game.
const GameColumn = "from_game"

// A Labelled is an episode's [Steps], and which of them is the first mistake.
type Labelled struct {
	Steps   []string
	Mistake int    // from 0, or -1 if every step is right
	Game    string // "" if it is not known
}

// Read reads conversations whose first mistake is known. One with no mark is all right, unless it is marked as failed:
// then a mistake went unmarked, and it is left out.
func Read(ctx context.Context, paths []string, notify func(string)) (all []Labelled, _ error) {
	set, err := read.Files(ctx, paths, read.Options{KeepFailed: true, CallsApart: true,
		Keep: []string{ownColumn, usualColumn, data.GameColumn}, Ignore: []string{"failure", "solved"}})
	if err != nil {
		return nil, err
	}
	for _, note := range set.Notes {
		notify(strings.ReplaceAll(note.Text, "{rows}", ui.Plural(note.Rows, "row")) + " (first " + note.First + ")")
	}
	for _, e := range set.Episodes {
		// A transcript of games has no such column if none of them has a mistake.
		if !slices.ContainsFunc([]string{ownColumn, usualColumn, data.GameColumn}, e.File.Has) {
			return nil, fmt.Errorf("%s has no column %q or %q; give each row's first wrong assistant message there, counted from 0, "+
				"or null if all are right", e.File.Path, ownColumn, usualColumn)
		}
		l, err := labelled(e)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.Where, err)
		}
		if l.Mistake >= 0 || len(l.Steps) > 0 && !set.Failed[e] {
			all = append(all, l)
		}
	}
	if !slices.ContainsFunc(all, func(l Labelled) bool { return l.Mistake >= 0 }) {
		return nil, fmt.Errorf("no row of %s has a first mistake; give its step, counted from 0, in a column %q or %q",
			strings.Join(paths, ", "), ownColumn, usualColumn)
	}
	if len(all) < set.Rows {
		notify(fmt.Sprintf("%d of %d rows are left out: they have no step, or failed and have no mark", set.Rows-len(all), set.Rows))
	}
	return all, nil
}

func labelled(e *data.Episode) (Labelled, error) {
	l := Labelled{Steps: Steps(e.Turns), Mistake: -1}
	l.Game, _ = e.ColumnText(data.GameColumn)
	for _, column := range []string{ownColumn, usualColumn} {
		text, plain := e.ColumnText(column)
		if text == "" && plain {
			continue
		}
		n, err := strconv.ParseFloat(text, 64) // pandas writes 3.0 in a column that has nulls
		if l.Mistake = int(n); err != nil || n != float64(l.Mistake) || n < 0 || l.Mistake >= len(l.Steps) {
			return l, fmt.Errorf("%s is %s, and the row has %d assistant turns; it must count them from 0, or be null if all are right",
				column, cmp.Or(text, "a list or an object"), len(l.Steps))
		}
		break
	}
	return l, nil
}

// Conversations returns the JSON lines that train a locator. Each ends at its first mistake, since nothing is known of later steps.
func Conversations(all []Labelled) ([]byte, error) {
	rows := make([]struct {
		Messages []play.Message `json:"messages"`
		Game     string         `json:"from_game,omitempty"`
	}, len(all))
	for i, l := range all {
		rows[i].Game = l.Game
		for k, step := range l.Steps {
			answer := play.Message{Role: "assistant", Content: right}
			if k == l.Mistake {
				answer.Content = wrong
			}
			if rows[i].Messages = append(rows[i].Messages, play.Message{Role: "user", Content: step}, answer); k == l.Mistake {
				break
			}
		}
	}
	return files.JSONLines(rows...)
}
