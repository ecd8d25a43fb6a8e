package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"time"
)

// A step is a line of metrics.jsonl, and the state of the process when it appeared.
type step struct {
	Loss       *float64 `json:"loss"`
	Tokens     float64  `json:"num_tokens"` // so far
	FLOPs      float64  `json:"flops"`      // which only the SFT peer counts
	Hinges     float64  `json:"task_perturbation/active"`
	Completion float64  `json:"completions/mean_length"`

	logged     time.Duration
	residentGB float64
}

// A metricsReader follows a growing metrics.jsonl.
type metricsReader struct{ offset int }

// next returns the training steps among the whole lines that it has not seen yet.
func (m *metricsReader) next(file []byte) ([]step, error) {
	var steps []step
	for line := range bytes.Lines(file[min(m.offset, len(file)):]) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		var s step
		if err := json.Unmarshal(line, &s); err != nil {
			return steps, fmt.Errorf("metrics.jsonl: %w", err)
		}
		m.offset += len(line)
		if s.Loss != nil {
			steps = append(steps, s)
		}
	}
	return steps, nil
}

// seconds gives the time of each step but the first, which compiles and allocates.
func (r *result) seconds() (each sample) {
	for i, s := range r.steps[1:] {
		each = append(each, (s.logged - r.steps[i].logged).Seconds())
	}
	return each
}

// each gives one figure of every step.
func (r *result) each(figure func(step) float64) (values sample) {
	for _, s := range r.steps {
		values = append(values, figure(s))
	}
	return values
}

func loss(s step) float64 { return *s.Loss }

// agree checks that the run counted the peer's tokens, give or take the line break that ends an episode,
// and had its losses, to a tolerance that is relative above 1 and absolute below.
func (r *result) agree(peer *result, tolerance float64) error {
	for i, got := range r.steps {
		want := peer.steps[i]
		if math.Abs(got.Tokens-want.Tokens) > 0.01*want.Tokens {
			return fmt.Errorf("by step %d %s counted %.0f tokens, and %s %.0f", i+1, r.name, got.Tokens, peer.name, want.Tokens)
		}
		if math.Abs(*got.Loss-*want.Loss) > tolerance*max(1, *want.Loss) {
			return fmt.Errorf("at step %d %s had a loss of %.4f, and %s %.4f", i+1, r.name, *got.Loss, peer.name, *want.Loss)
		}
	}
	return nil
}

// readLines reads a JSONL file that must not be empty.
func readLines[T any](path string) (rows []T, _ error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(file) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		rows = append(rows, row)
	}
	if rows == nil {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return rows, nil
}
