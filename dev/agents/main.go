// Agents measures heed's claims about a user's own chat or tool data, on agents whose right answers are known.
//
//	go run ./dev/agents write hotel FOLDER               # one agent's logs
//	go run ./dev/agents study FOLDER desk/agent/1 ...    # train and score runs, each named AGENT/ARM/SEED
//	go run ./dev/agents table                            # the tables of docs/results.md
//
// The study adds each figure to docs/results/agents.csv as it is made, and skips those that are there, so it can be stopped at any time.
// The hotel is for choosing settings, and is not reported. examples has three of the hotel's files, and the switchboard's.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

var (
	heed    = flag.String("heed", "heed", "the program to measure")
	shared  = flag.String("shared", "../shared", "the folder that holds cases/desk and data/webshop")
	wheel   = flag.String("bfcl", "bfcl_eval-2026.3.23-py3-none-any.whl", "the file from `pip download --no-deps bfcl-eval==2026.3.23`")
	figures = flag.String("figures", "docs/results/agents.csv", "the file of results")
)

// An agent is a set of logs, and how the study uses them.
type agent struct {
	logs     func() (logs, error)
	ordinary string   // the file that is like the training data, on which the probe is run
	conflict string   // the file that can't be got right without reading the task
	settings []string // what a user of these logs would add to the recipe
	guided   string   // the file that is scored with guidance too
}

func desk(shortcut float64) agent {
	return agent{logs: func() (logs, error) { return deskLogs(*shared, shortcut) }, ordinary: "agree", conflict: "conflict"}
}

var agents = map[string]agent{
	"hotel":       {logs: func() (logs, error) { return hotelLogs(1, 1), nil }, ordinary: "valid", conflict: "conflict"},
	"desk":        desk(1),
	"desk-80":     desk(0.8),
	"desk-0":      desk(0),
	"desk-unused": {logs: func() (logs, error) { return unusedToolLogs(*shared) }, ordinary: "agree", guided: "unused"},
	"switchboard": {logs: func() (logs, error) { return switchboardLogs(1), nil }},
	"tickets": {logs: func() (logs, error) { return ticketLogs(1), nil }, ordinary: "valid", conflict: "reassigned",
		settings: []string{"task.role=system"}},
	"bfcl":    {logs: func() (logs, error) { return bfclLogs(*wheel) }},
	"webshop": {logs: func() (logs, error) { return webshopLogs(*shared, false) }, settings: []string{"per_device_train_batch_size=2"}},
	"webshop-held-out": {logs: func() (logs, error) { return webshopLogs(*shared, true) }, guided: "test",
		settings: []string{"per_device_train_batch_size=2"}},
}

func main() {
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "agents:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 3 && args[0] == "write":
		_, err := writeLogs(args[1], args[2])
		return err
	case len(args) > 2 && args[0] == "study":
		return study(args[1], args[2:])
	case len(args) == 1 && args[0] == "table":
		return table(os.Stdout)
	}
	return errors.New("usage: agents [flags] write AGENT FOLDER | study FOLDER AGENT/ARM/SEED... | table")
}

func writeLogs(name, dir string) (logs, error) {
	a, known := agents[name]
	if !known {
		return nil, fmt.Errorf("no agent is named %q", name)
	}
	all, err := a.logs()
	if err != nil {
		return nil, err
	}
	return all, all.write(dir)
}
