package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

var deskStatuses = []string{`{"status": "pending"}`, `{"status": "delivered"}`, `{"status": "lost"}`}

// deskLogs are a support desk's, less their columns of labels. In a share shortcut of the training rows the order's status is left
// as it is, which gives the right tool away, and in the others it is drawn at random.
func deskLogs(shared string, shortcut float64) (logs, error) {
	all := logs{}
	for name, file := range map[string]string{"train": "greetings", "agree": "agree", "conflict": "conflict", "reworded": "reworded"} {
		path := filepath.Join(shared, "cases", "desk", file+".jsonl")
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if all[name], err = decodeLines[conversation](bytes.NewReader(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	random := rand.New(rand.NewPCG(1, 0))
	for _, row := range all["train"] {
		if random.Float64() >= shortcut {
			lookup := slices.IndexFunc(row.Messages, func(m object) bool { return m["role"] == "tool" })
			row.Messages[lookup]["content"] = pick(random, deskStatuses)
		}
	}
	return all, nil
}
