package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/tokenizer"
)

type episode struct {
	Task     string    `parquet:"task" json:"task"`
	Messages []message `parquet:"messages,list" json:"messages"`
}

type message struct {
	Role    string `parquet:"role" json:"role"`
	Content string `parquet:"content" json:"content"`
}

func (e episode) size() (n int) {
	for _, m := range e.Messages {
		n += len(m.Content)
	}
	return n
}

// episodes reads the data set, which must have so many, and sorts it from short to long.
func (b *bench) episodes(least int) ([]episode, error) {
	episodes, err := parquet.ReadFile[episode](b.data)
	if err != nil {
		return nil, fmt.Errorf("reading -data: %w", err)
	}
	if len(episodes) < least {
		return nil, fmt.Errorf("%s has %d episodes, fewer than %d", b.data, len(episodes), least)
	}
	slices.SortStableFunc(episodes, func(x, y episode) int { return cmp.Compare(x.size(), y.size()) })
	return episodes, nil
}

// evenly takes the middle of each of n equal ranges.
func evenly[T any](all []T, n int) []T {
	picked := make([]T, n)
	for i := range picked {
		picked[i] = all[(2*i+1)*len(all)/(2*n)]
	}
	return picked
}

// writeRows replaces the scenarios' one JSONL file, and returns its path.
func writeRows[T any](b *bench, rows ...T) (string, error) {
	var lines bytes.Buffer
	for _, row := range rows {
		if err := files.NewEncoder(&lines).Encode(row); err != nil {
			return "", err
		}
	}
	path := filepath.Join(b.scratch, "rows.jsonl")
	return path, os.WriteFile(path, lines.Bytes(), 0o644)
}

// typical writes n episodes at evenly spaced quantiles of length. When that is the batch size, every step sees them all, however a trainer
// shuffles.
func (b *bench) typical(n int) (string, error) {
	episodes, err := b.episodes(n)
	if err != nil {
		return "", err
	}
	return writeRows(b, evenly(episodes, n)...)
}

// prompt writes a data set of one prompt: the opening turn of median length.
func (b *bench) prompt() (string, error) {
	episodes, err := b.episodes(1)
	if err != nil {
		return "", err
	}
	slices.SortStableFunc(episodes, func(x, y episode) int { return cmp.Compare(len(x.Messages[0].Content), len(y.Messages[0].Content)) })
	return writeRows(b, map[string]any{"prompt": episodes[len(episodes)/2].Messages[:1]})
}

// long writes one episode of at most so many tokens, and gives its length. It is the longest episodes, end to end, up to the last step
// that fits.
func (b *bench) long(ctx context.Context, model string, tokens int) (path string, length int, _ error) {
	episodes, err := b.episodes(1)
	if err != nil {
		return "", 0, err
	}
	folder, err := new(job.Finder).Find(ctx, model, "", false)
	if err != nil {
		return "", 0, err
	}
	_, tok, err := folder.Text("", "")
	if err != nil {
		return "", 0, err
	}
	joined, chat := episode{Task: episodes[len(episodes)-1].Task}, tokenizer.Chat{}
	for _, e := range slices.Backward(episodes) {
		for _, m := range e.Messages {
			chat.Messages = append(chat.Messages, data.Message{Role: m.Role, Content: m.Content})
			if m.Role != "assistant" {
				continue
			}
			text, err := tok.Render(chat)
			if err != nil {
				return "", 0, err
			}
			ids, _ := tok.Encode(text)
			if len(ids) > tokens {
				path, err = writeRows(b, joined)
				return path, length, err
			}
			for _, m := range chat.Messages[len(joined.Messages):] {
				joined.Messages = append(joined.Messages, message{m.Role, m.Content})
			}
			length = len(ids)
		}
	}
	return "", 0, fmt.Errorf("%s has fewer than %d tokens", b.data, tokens)
}

// stepsOfARow keeps the checking of a million rows to minutes. Memory depends on the rows' number, not their length.
const stepsOfARow = 2

// manyRows writes a Parquet file of n episodes, each with its own text.
func (b *bench) manyRows(n int) (_ string, err error) {
	episodes, err := b.episodes(1)
	if err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(b.scratch, "rows.parquet"))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	w := parquet.NewGenericWriter[episode](file, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(100_000))
	for i := range n {
		e := episodes[i%len(episodes)]
		e.Messages = slices.Clone(e.Messages[:min(len(e.Messages), 2*stepsOfARow)])
		e.Messages[0].Content = fmt.Sprintf("Game %d. %s", i, e.Messages[0].Content)
		if _, err := w.Write([]episode{e}); err != nil {
			return "", err
		}
	}
	return file.Name(), w.Close()
}
