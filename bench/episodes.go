package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquet-go/parquet-go"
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

// oneBatch writes a data set of n episodes and returns its path. When that is
// the batch size, every step sees the same episodes, however a trainer shuffles.
// pick chooses them from the whole data set, sorted from short to long.
func (b *bench) oneBatch(n int, pick func(sorted []episode, n int) []episode) (string, error) {
	episodes, err := parquet.ReadFile[episode](b.data)
	if err != nil {
		return "", fmt.Errorf("reading -data: %w", err)
	}
	if len(episodes) < n {
		return "", fmt.Errorf("%s has %d episodes, fewer than a batch of %d", b.data, len(episodes), n)
	}
	slices.SortStableFunc(episodes, func(x, y episode) int { return cmp.Compare(x.size(), y.size()) })

	var lines bytes.Buffer
	for _, e := range pick(episodes, n) {
		if err := json.NewEncoder(&lines).Encode(e); err != nil {
			return "", err
		}
	}
	path := filepath.Join(b.scratch, "batch.jsonl")
	return path, os.WriteFile(path, lines.Bytes(), 0o644)
}

// typical takes the middle episode of each of n equal ranges of length.
func typical(sorted []episode, n int) []episode {
	picked := make([]episode, n)
	for i := range picked {
		picked[i] = sorted[(2*i+1)*len(sorted)/(2*n)]
	}
	return picked
}

func longest(sorted []episode, n int) []episode { return sorted[len(sorted)-n:] }
