package data

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// Paraphrase is a row of a table of other wordings.
type Paraphrase struct {
	Task     string
	Game     string // "" unless the wordings were written for one game
	Wordings []string
}

// wordingColumns are the names that a table may give its wordings. The last is ALFRED's.
func wordingColumns() []string { return []string{"paraphrases", "paraphrase", "human_task_descs"} }

// ReadParaphrases reads a Parquet or JSONL file, gzipped or not, whose rows have a task and its other wordings.
func ReadParaphrases(path string) (table []Paraphrase, err error) {
	text, err := readUnzipped(path)
	if err == nil {
		err = refuseFormat(text)
	}
	add := func(row record, line int, err error) error {
		var p Paraphrase
		if err == nil {
			p, err = parseParaphrase(row)
		}
		switch {
		case err != nil && line > 0:
			return fmt.Errorf("line %d: %w", line, err)
		case err != nil:
			return fmt.Errorf("row %d: %w", len(table), err)
		}
		table = append(table, p)
		return nil
	}
	switch {
	case err != nil:
	case bytes.HasPrefix(text, []byte(parquetMagic)):
		err = readParquet(bytes.NewReader(text), int64(len(text)), append(wordingColumns(), "task", "game"), add)
	default:
		err = readJSONL(bufio.NewReader(bytes.NewReader(text)), add)
	}
	if err == nil && len(table) == 0 {
		err = errors.New("the table has no rows")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

func readUnzipped(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	in, err := gzip.NewReader(bytes.NewReader(text))
	if err != nil { // not gzip
		return text, nil
	}
	if text, err = io.ReadAll(in); err != nil {
		return nil, fmt.Errorf("the gzip file is damaged: %w; copy or download it again", err)
	}
	return text, nil
}

func parseParaphrase(row record) (p Paraphrase, err error) {
	at := slices.IndexFunc(wordingColumns(), func(name string) bool { _, ok := row[name]; return ok })
	if _, ok := row["task"]; !ok || at < 0 {
		return p, fmt.Errorf("a row needs `task` and `paraphrases`, but its columns are %q", slices.Sorted(maps.Keys(row)))
	}
	if json.Unmarshal(row["task"], &p.Task) != nil || strings.TrimSpace(p.Task) == "" {
		return p, fmt.Errorf("`task` must be the task as text, not %s", excerpt(row["task"]))
	}
	_ = json.Unmarshal(row["game"], &p.Game) // anything but text names no game
	column := wordingColumns()[at]
	if p.Wordings, err = Texts(row.get(column)); err != nil {
		return p, fmt.Errorf("`%s` %w", column, err)
	}
	return p, nil
}

// Texts reads a column's value that is text, a list of texts or nothing. It trims them, and leaves out blank ones.
// Its error is the rest of a sentence that starts with the column.
func Texts(value json.RawMessage) ([]string, error) {
	var texts []string
	if decode(value, &texts) != nil {
		if texts = []string{""}; json.Unmarshal(value, &texts[0]) != nil {
			return nil, fmt.Errorf("must hold text or a list of texts, not %s", excerpt(value))
		}
	}
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" }), nil
}
