package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	plainJob = "bench/job.yaml"
	recipe   = "configs/alfworld-sft.yaml"
)

// A trainer is a command that takes key=value settings and writes metrics.jsonl.
type trainer struct {
	name    string
	command []string
	env     []string
}

func (b *bench) heed(name, config string, settings ...string) trainer {
	return trainer{name: name, command: append([]string{b.binary, "sft", config, "device=cpu"}, settings...)}
}

func (b *bench) trl(name string, settings ...string) trainer {
	return trainer{
		name:    name,
		command: append([]string{b.python, "bench/trl_sft.py", plainJob}, settings...),
		// heed tunes glibc's allocator itself; the peer gets the same from outside.
		env: []string{"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=68719476736", "MALLOC_ARENA_MAX=1"},
	}
}

// A result is what one run showed from outside.
type result struct {
	steps     []step
	announced time.Duration // until a line began with "Training"; 0 if none did
	peakGB    float64
}

// A step is a line of metrics.jsonl, and the state of the process when it appeared.
type step struct {
	Loss   *float64 `json:"loss"`
	Tokens float64  `json:"num_tokens"` // so far

	logged     time.Duration
	residentGB float64
}

// train runs t for the given number of steps, and watches it.
func (b *bench) train(ctx context.Context, t trainer, steps int, settings ...string) (*result, error) {
	fmt.Fprintf(os.Stderr, "running %s, max_steps=%d\n", t.name, steps)
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	output := filepath.Join(dir, "run")
	common := []string{"model_name_or_path=" + b.model, "output_dir=" + output, fmt.Sprint("max_steps=", steps)}
	cmd := exec.CommandContext(ctx, t.command[0], slices.Concat(t.command[1:], common, settings)...)
	cmd.Env = append(os.Environ(), t.env...)
	cmd.Stderr = stderr

	r, err := watch(cmd, stderr.Name(), filepath.Join(output, "metrics.jsonl"))
	if err == nil && len(r.steps) != steps {
		err = fmt.Errorf("logged %d steps of %d", len(r.steps), steps)
	}
	if err != nil {
		said, _ := os.ReadFile(stderr.Name())
		return nil, fmt.Errorf("%s: %w\n%s", t.name, err, said)
	}
	return r, nil
}

// watch runs cmd, and looks at its memory and its two files until it exits.
func watch(cmd *exec.Cmd, stderrPath, metricsPath string) (*result, error) {
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	var (
		r                  result
		resident           float64
		exitErr, formatErr error
		announcement       = regexp.MustCompile(`(?m)^Training`)
		metrics            metricsReader
	)
	for running := true; running; {
		select {
		case exitErr = <-exited:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
		// Read errors are expected: the files start late, and the process ends.
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if now := gigabytes(status, "VmRSS"); now > 0 {
			resident, r.peakGB = now, max(r.peakGB, gigabytes(status, "VmHWM"))
		}
		if r.announced == 0 {
			if said, _ := os.ReadFile(stderrPath); announcement.Match(said) {
				r.announced = time.Since(began)
			}
		}
		logged, _ := os.ReadFile(metricsPath)
		var steps []step
		steps, formatErr = metrics.next(logged)
		for _, s := range steps {
			s.logged, s.residentGB = time.Since(began), resident
			r.steps = append(r.steps, s)
		}
	}
	if err := errors.Join(exitErr, formatErr); err != nil {
		return nil, err
	}
	if r.peakGB == 0 {
		return nil, errors.New("can't read memory use from /proc: the benchmark needs Linux")
	}
	return &r, nil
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

// gigabytes reads a size from a process's status file, in units of 10⁹ bytes; 0 if it is not there.
func gigabytes(status []byte, field string) float64 {
	_, rest, _ := bytes.Cut(status, []byte(field+":"))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	kib, _ := strconv.ParseFloat(string(bytes.TrimSpace(number)), 64)
	return kib * 1024 / 1e9
}
