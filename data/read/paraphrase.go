package read

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/internal/table"
)

// Paraphrase is a row of a table of other wordings.
type Paraphrase struct {
	Task     string
	Game     string // "" unless the wordings were written for one game
	Wordings []string
}

// wordingColumns are the names that a table may give its wordings. The last is ALFRED's.
func wordingColumns() []string { return []string{"paraphrases", "paraphrase", "human_task_descs"} }

// Paraphrases reads a file, in any format that [Files] does, whose rows have a task and its other wordings.
func Paraphrases(path string) (rows []Paraphrase, err error) {
	columns := append(wordingColumns(), "task", "game")
	options := table.Options{
		Wanted: func([]string) []string { return columns },
		Known:  func(column string) bool { return slices.Contains(columns, column) },
	}
	_, err = table.Read(context.Background(), path, options, func(row table.Row) error {
		p, err := parseParaphrase(row.Cells)
		switch err = cmp.Or(row.Err, err); {
		case err != nil && row.Line > 0:
			return fmt.Errorf("line %d: %w", row.Line, err)
		case err != nil:
			return fmt.Errorf("row %d: %w", len(rows), err)
		}
		rows = append(rows, p)
		return nil
	})
	if err == nil && len(rows) == 0 {
		err = errors.New("the table has no rows")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return rows, nil
}

func parseParaphrase(row jsonval.Record) (p Paraphrase, err error) {
	at := slices.IndexFunc(wordingColumns(), func(name string) bool { _, ok := row[name]; return ok })
	if _, ok := row["task"]; !ok || at < 0 {
		return p, fmt.Errorf("a row needs `task` and `paraphrases`, but its columns are %q", slices.Sorted(maps.Keys(row)))
	}
	if json.Unmarshal(row["task"], &p.Task) != nil || strings.TrimSpace(p.Task) == "" {
		return p, fmt.Errorf("`task` must be the task as text, not %s", jsonval.Excerpt(row["task"]))
	}
	_ = json.Unmarshal(row["game"], &p.Game) // anything but text names no game
	column := wordingColumns()[at]
	if p.Wordings, err = Texts(row.Get(column)); err != nil {
		return p, fmt.Errorf("`%s` %w", column, err)
	}
	return p, nil
}
