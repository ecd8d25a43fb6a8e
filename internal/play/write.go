package play

import (
	"bytes"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/internal/files"
)

// JSONL returns a line of JSON for each record.
func JSONL(records []Record) ([]byte, error) { return files.JSONLines(records...) }

// Failures returns a line of JSON for each record of a game that was left out: why, and how far it got, but no score.
func Failures(records []Record) ([]byte, error) {
	type failure struct {
		Game     string    `json:"game"`
		Error    string    `json:"error"`
		Messages []Message `json:"messages"`
	}
	failures := make([]failure, len(records))
	for i, r := range records {
		failures[i] = failure{r.Game, r.Lost.Error(), r.Messages}
	}
	return files.JSONLines(failures...)
}

// Parquet returns a file with a row for each record. It has fields for tools only if a record has some.
func Parquet(records []Record) ([]byte, error) {
	if slices.ContainsFunc(records, func(r Record) bool { return r.Tools != "" }) {
		return table(records)
	}
	type turn struct {
		Role    string `parquet:"role"`
		Content string `parquet:"content"`
	}
	type row struct {
		Game       string     `parquet:"game"`
		TaskType   string     `parquet:"task_type"`
		Task       string     `parquet:"task"`
		Messages   []turn     `parquet:"messages,list"`
		Admissible [][]string `parquet:"admissible_actions,list"`
		Won        bool       `parquet:"won"`
		Reward     float64    `parquet:"reward"`
	}
	rows := make([]row, len(records))
	for i, r := range records {
		rows[i] = row{r.Game, r.TaskType, r.Task, nil, r.Admissible, r.Won, r.Reward}
		for _, m := range r.Messages {
			rows[i].Messages = append(rows[i].Messages, turn{m.Role, m.Content})
		}
	}
	return table(rows)
}

func table[T any](rows []T) ([]byte, error) {
	var file bytes.Buffer
	err := parquet.Write(&file, rows, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1000))
	return file.Bytes(), err
}
