// Agents writes the logs of two invented agents, on which heed's claims about a user's own data are measured.
//
//	go run ./dev/agents -seed 1 -shortcut 1 hotel FOLDER
//	go run ./dev/agents tickets FOLDER
//
// In the hotel's logs, a booking's status can give the right tool away. In the ticket router's, the system prompt holds rules
// that are the same throughout training. examples/hotel has three of the hotel's files, made with the default flags.
package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/files"
)

type object = map[string]any

type conversation struct {
	Messages []object `json:"messages"`
	Tools    []object `json:"tools"`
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

// A file is so many conversations, each made from its number.
type file struct {
	rows int
	make func(i int) conversation
}

// agents gives each agent's files, by name.
func agents(seed uint64, shortcut float64) map[string]map[string]file {
	random := rand.New(rand.NewPCG(seed, 0))
	return map[string]map[string]file{
		"hotel": {
			"train":    {160, func(i int) conversation { return hotel(random, i, shortcut, false) }},
			"valid":    {36, func(i int) conversation { return hotel(random, i, 1, false) }},
			"conflict": {36, func(i int) conversation { return hotel(random, i, -1, false) }},
			"reworded": {36, func(i int) conversation { return hotel(random, i, -1, true) }},
		},
		"tickets": {
			"train":      {160, func(i int) conversation { return ticket(random, i, teams) }},
			"valid":      {36, func(i int) conversation { return ticket(random, i, teams) }},
			"reassigned": {36, func(i int) conversation { return reassigned(random, i) }},
			"new-teams":  {36, func(i int) conversation { return ticket(random, i, newTeams) }},
		},
	}
}

func main() {
	seed := flag.Uint64("seed", 1, "of the random choices")
	shortcut := flag.Float64("shortcut", 1, "the share of the hotel's training rows whose status is made to fit the request")
	flag.Parse()
	agent := agents(*seed, *shortcut)[flag.Arg(0)]
	if flag.NArg() != 2 || agent == nil {
		fmt.Fprintln(os.Stderr, "usage: agents [-seed N] [-shortcut SHARE] hotel|tickets FOLDER")
		os.Exit(2)
	}
	if err := write(flag.Arg(1), agent); err != nil {
		fmt.Fprintln(os.Stderr, "agents:", err)
		os.Exit(1)
	}
}

func write(dir string, all map[string]file) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// The training rows are drawn last, so that its flags leave the other files as they are.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name == "train" })
	for _, name := range append(names, "train") {
		rows := make([]conversation, all[name].rows)
		for i := range rows {
			rows[i] = all[name].make(i)
		}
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
