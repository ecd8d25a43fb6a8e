package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/run/study"
)

// checkArms reads the inputs of each arm that has a run left, so that the last arm's mistake doesn't wait for the others to train.
func checkArms(cmd *cobra.Command, runs []*study.Run) error {
	checked := map[string]bool{}
	for _, r := range runs {
		if r.Finished || checked[r.Arm] {
			continue
		}
		checked[r.Arm] = true
		notifier(cmd)("Checking " + r.Arm)
		if err := checkInputs(cmd, r.Job); err != nil {
			return fmt.Errorf("the arm %s: %w", r.Arm, err)
		}
	}
	return nil
}

// checkInputs opens a job under its environment variables, and closes it. Its notices are left for the run to give.
func checkInputs(cmd *cobra.Command, config *configs.Job) error {
	for name, value := range config.Variables {
		if was, set := os.LookupEnv(name); set {
			defer os.Setenv(name, was)
		} else {
			defer os.Unsetenv(name)
		}
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	opened, err := job.Open(cmd.Context(), config, job.Options{Purpose: job.ToCheck, Notify: func(string) {}})
	if err != nil {
		return err
	}
	return opened.Close()
}

// trainApart gives each run a process of its own, so that one which crashes or runs out of memory takes no other with it,
// and each pays for its own compilation.
func trainApart(log io.Writer, notify func(string)) study.Trainer {
	return func(ctx context.Context, given *configs.Job) (cpu time.Duration, err error) {
		config, err := job.Inherited(ctx, given, notify)
		if err != nil {
			return 0, err
		}
		text, err := config.YAML()
		if err != nil {
			return 0, err
		}
		program := "/proc/self/exe" // this very build, even if it has been replaced since
		if _, missing := os.Stat(program); missing != nil {
			if program, err = os.Executable(); err != nil {
				return 0, err
			}
		}
		said := &lastWords{log: log}
		child := exec.CommandContext(ctx, program, config.Method, "/dev/stdin")
		child.Args[0], child.Stdin, child.Stderr, child.Env = os.Args[0], bytes.NewReader(text), said, os.Environ()
		for name, value := range config.Variables {
			child.Env = append(child.Env, name+"="+value)
		}
		child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) } // it saves, however long that takes
		if err = child.Run(); child.ProcessState == nil {
			return 0, err
		}
		cpu = child.ProcessState.UserTime() + child.ProcessState.SystemTime()
		if child.ProcessState.Success() {
			return cpu, nil
		}
		if at := bytes.LastIndex(said.tail, []byte("heed: ")); at >= 0 && child.ProcessState.Exited() {
			err = errors.New(strings.TrimSpace(string(said.tail[at+len("heed: "):])))
		}
		return cpu, err
	}
}

// lastWords passes on what a run says, and keeps the end of it, which has the reason if it fails.
type lastWords struct {
	log  io.Writer
	tail []byte
}

func (w *lastWords) Write(text []byte) (int, error) {
	const kept = 4096
	w.tail = append(w.tail, text...)
	w.tail = w.tail[max(len(w.tail)-kept, 0):]
	w.log.Write(text) // a run outlives its log's reader
	return len(text), nil
}
