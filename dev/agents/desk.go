package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/files"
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

// unusedToolLogs are the desk's, with no training row that calls reship, though each offers it.
// The file "unused" has the requests for it, and scores only the call that follows the lookup.
func unusedToolLogs(shared string) (logs, error) {
	desk, err := deskLogs(shared, 1)
	if err != nil {
		return nil, err
	}
	call := func(c conversation) int {
		return slices.IndexFunc(c.Messages, func(m object) bool { return bytes.Contains(files.JSON(m["tool_calls"]), []byte(`"reship"`)) })
	}
	all := logs{}
	for _, name := range []string{"train", "agree"} {
		all[name] = slices.DeleteFunc(slices.Clone(desk[name]), func(c conversation) bool { return call(c) >= 0 })
	}
	for _, c := range slices.Concat(desk["agree"], desk["conflict"], desk["reworded"]) {
		if at := call(c); at >= 0 {
			c.Messages = c.Messages[:at+1]
			c.Messages[at-2]["weight"] = 0
			all["unused"] = append(all["unused"], c)
		}
	}
	return all, nil
}
