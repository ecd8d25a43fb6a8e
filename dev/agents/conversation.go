package main

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/heed/heed/internal/files"
)

type object = map[string]any

type conversation struct {
	Messages []object `json:"messages,omitempty"`
	Tools    []object `json:"tools,omitempty"`

	// A row for GRPO has these in place of messages.
	Prompt []object `json:"prompt,omitempty"`
	Task   string   `json:"task,omitempty"`
	Answer string   `json:"answer,omitempty"`
}

func (c *conversation) say(role, text string) {
	c.Messages = append(c.Messages, object{"role": role, "content": text})
}

func (c *conversation) call(name string, arguments object, result any) {
	call := object{"type": "function", "function": object{"name": name, "arguments": arguments}}
	c.Messages = append(c.Messages, object{"role": "assistant", "tool_calls": []object{call}})
	text, isText := result.(string)
	if !isText {
		text = string(files.JSON(result))
	}
	c.say("tool", text)
}

func tool(name string, parameters ...string) object {
	properties := object{}
	for _, p := range parameters {
		properties[p] = object{"type": "string"}
	}
	schema := object{"type": "object", "properties": properties, "required": parameters}
	return object{"type": "function", "function": object{"name": name, "parameters": schema}}
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// logs are an agent's files of conversations, by name. "train" is trained on, and the others are scored.
type logs map[string][]conversation

func (l logs) write(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for name, rows := range l {
		text, err := files.JSONLines(rows...)
		if err != nil {
			return err
		}
		if err := files.Write(filepath.Join(dir, name+".jsonl"), text); err != nil {
			return err
		}
	}
	return nil
}

func generate(rows int, row func(i int) conversation) []conversation {
	all := make([]conversation, rows)
	for i := range all {
		all[i] = row(i)
	}
	return all
}

// decodeLines reads JSON lines that a program wrote.
func decodeLines[T any](r io.Reader) (rows []T, err error) {
	for decoder := json.NewDecoder(r); decoder.More(); {
		var row T
		if err := decoder.Decode(&row); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
