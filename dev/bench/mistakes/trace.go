package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
)

type trace struct {
	Input   string   `json:"input"`
	Steps   []string `json:"steps"`
	Mistake *int     `json:"mistake_index"`

	where string
}

// example goes before each trace. Another model wrote the traces, and without it their first step would surprise by its style alone.
var example = trace{Input: "((4 - -2 * 3) * (1 + 6 - 9)) =", Steps: []string{
	`This equation can be written as "A * B", where A = (4 - -2 * 3) and B = (1 + 6 - 9).`,
	"Let's calculate A = (4 - -2 * 3) = (4 - (-2 * 3)) = (4 + 6) = 10.",
	"Let's calculate B = (1 + 6 - 9) = (7 - 9) = -2.",
	"Then, the final equation is A * B = 10 * -2 = -20. So the answer is -20",
}}

// episode puts the example and the trace as one game, with a response for each step.
func (t trace) episode() *env.Episode {
	e := &env.Episode{Name: t.where, Task: example.Input}
	for _, part := range []trace{example, t} {
		shown := part.Input
		for _, step := range part.Steps {
			e.Steps = append(e.Steps, env.Step{State: env.State{Observation: shown}, Action: env.Action{Response: step, Command: step}})
			shown = "Go on."
		}
	}
	return e
}

func readTraces(path string) (traces []trace, _ error) {
	text, err := files.ReadText(path)
	if err != nil {
		return nil, err
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		t := trace{where: fmt.Sprintf("%s:%d", path, i+1)}
		if err = json.Unmarshal(line, &t); err == nil && (t.Input == "" || len(t.Steps) == 0) {
			err = errors.New("input or steps is missing")
		} else if err == nil && t.Mistake != nil && (*t.Mistake < 0 || *t.Mistake >= len(t.Steps)) {
			err = fmt.Errorf("mistake_index is %d, and there are %d steps", *t.Mistake, len(t.Steps))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; each line must be a JSON object with input, steps and mistake_index (from 0, or null)", t.where,
				err)
		}
		traces = append(traces, t)
	}
	return traces, nil
}
