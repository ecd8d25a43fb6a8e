package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// arms are the command that trains each arm.
var arms = map[string][]string{
	"agent":        {"sft", "agent"},
	"plain":        {"sft", "agent", "task_perturbation.weight=0"},
	"paper":        {"sft", "agent", "task_perturbation.swap=nearest"},
	"grpo":         {"grpo", "switchboard-grpo"},
	"grpo-swapped": {"grpo", "switchboard-grpo", "task_perturbation.fraction=0.3"},
}

// A trial is one run of the study.
type trial struct{ agent, arm, seed string }

func (t trial) dir(study string) string {
	return filepath.Join(study, "runs", t.agent+"-"+t.arm+"-"+t.seed)
}

func study(dir string, names []string) error {
	var trials []trial
	for _, name := range names {
		parts := append(strings.Split(name, "/"), "", "")
		if _, known := arms[parts[1]]; !known || parts[2] == "" {
			return fmt.Errorf("%q is not AGENT/ARM/SEED, with an arm among %v", name, slices.Sorted(maps.Keys(arms)))
		}
		trials = append(trials, trial{parts[0], parts[1], parts[2]})
	}
	for _, t := range trials {
		if err := t.measure(dir); err != nil {
			return fmt.Errorf("%s: %w", t.dir(dir), err)
		}
	}
	return nil
}

// measure makes the figures of a trial that the file of results lacks.
func (t trial) measure(dir string) error {
	data := filepath.Join(dir, "data", t.agent)
	all, err := writeLogs(t.agent, data)
	if err != nil {
		return err
	}
	path := func(name string) string { return filepath.Join(data, name+".jsonl") }
	commands := map[string][]string{}
	for name := range all {
		if name != "train" {
			commands[name] = []string{"eval", t.dir(dir), "--data", path(name)}
		}
	}
	if guided := agents[t.agent].guided; guided != "" {
		commands[guided+"-guided"] = append(slices.Clone(commands[guided]), "eval.guidance=auto")
	}
	if ordinary := agents[t.agent].ordinary; ordinary != "" {
		commands["probe"] = []string{"probe", t.dir(dir), "--data", path(ordinary), "--episodes=12", "probe.run=replaced"}
	}

	for _, test := range slices.Sorted(maps.Keys(commands)) {
		recorded, err := readFigures()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(recorded, func(f figure) bool { return f.trial == t && f.test == test }) {
			continue
		}
		if err := t.train(dir, path("train")); err != nil {
			return err
		}
		out := filepath.Join(dir, "scores", filepath.Base(t.dir(dir)), test)
		if err := os.RemoveAll(out); err != nil {
			return err
		}
		printed, err := runHeed(append(commands[test], "--json", "-o", out)...)
		if err != nil {
			return err
		}
		checkpoints, err := decodeLines[object](bytes.NewReader(printed)) // a run that was stopped has several
		if err != nil {
			return err
		}
		if err := addFigures(t, test, checkpoints[len(checkpoints)-1]); err != nil {
			return err
		}
	}
	return nil
}

// train begins the run, or takes it up. Resuming one that has finished does nothing.
func (t trial) train(dir, data string) error {
	command := []string{"resume", t.dir(dir)}
	if _, err := os.Stat(t.dir(dir)); err != nil {
		command = slices.Concat(arms[t.arm], []string{"dataset_name=" + data, "output_dir=" + t.dir(dir), "seed=" + t.seed, "probe.episodes=0"},
			agents[t.agent].settings)
	}
	_, err := runHeed(command...)
	return err
}

func runHeed(args ...string) ([]byte, error) {
	command := exec.Command(*heed, args...)
	command.Stderr = os.Stderr
	return command.Output()
}
