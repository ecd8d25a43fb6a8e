package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/files"
)

// taskEnv holds the task of a process that this program has started.
const taskEnv = "HEED_GPU_TASK"

// A task has a process of its own: a peak of memory can't be reset, a resume must compile afresh, and a crash should cost only one finding.
type task struct {
	Kind, Device string
	Shape, Dir   string   // the folder has the shape's model and data
	Settings     []string // of a job
	XLAFlags     string
}

// ask has a task done, and returns its result.
func ask[Result any](ctx context.Context, c *check, t task) (result Result, err error) {
	text, err := c.perform(ctx, t)
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(text, &result)
}

// apart does a task in a new process, and returns its result as JSON.
func apart(ctx context.Context, t task) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), taskEnv+"="+string(text), "XLA_FLAGS="+strings.TrimSpace(os.Getenv("XLA_FLAGS")+" "+t.XLAFlags))
	return output(cmd)
}

// output runs a command. If that fails, the error has what it said.
func output(cmd *exec.Cmd) ([]byte, error) {
	var said strings.Builder
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %.4000s", err, strings.TrimSpace(said.String()))
	}
	return out, nil
}

// serveTask does the process's task and exits, if it has one.
func serveTask() {
	text := os.Getenv(taskEnv)
	if text == "" {
		return
	}
	var t task
	var result any
	err := json.Unmarshal([]byte(text), &t)
	if err == nil {
		result, err = t.do(context.Background())
	}
	if err == nil {
		err = files.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (t task) do(ctx context.Context) (any, error) {
	rt, err := xla.Open(ctx, xla.Options{Device: t.Device}) // a job opens the same one
	if err != nil {
		return nil, err
	}
	switch t.Kind {
	case "describe":
		return describe(rt), nil
	case "train":
		return t.train(ctx)
	case "exhaust":
		return exhaust(rt)
	case "sft":
		return t.timeSFT(ctx, rt)
	case "rollout":
		return t.timeRollout(ctx, rt)
	}
	return nil, fmt.Errorf("no task %q", t.Kind)
}

func describe(rt *xla.Runtime) string {
	text := rt.Backend.DeviceDescription(0)
	if rt.Device == xla.CUDA {
		card, _ := exec.Command("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").Output()
		first, _, _ := strings.Cut(string(card), "\n")
		_, limit := rt.Memory()
		text = fmt.Sprintf("%s, %.1f GB to use", cmp.Or(first, text), float64(limit)/1e9)
	}
	return fmt.Sprintf("%s; %s, PJRT %s; heed %s", text, rt.Plugin, rt.PJRT, xla.Versions()["heed"])
}

func (t task) runDir() string { return filepath.Join(t.Dir, "run") }

// job is SFT of the task's model on its data.
func (t task) job(settings ...string) (*configs.Job, error) {
	return configs.LoadAs("sft", "", slices.Concat([]string{
		"device=" + t.Device, "model_name_or_path=" + t.Dir, "dataset_name=" + filepath.Join(t.Dir, dataFile), "output_dir=" + t.runDir(),
		fmt.Sprint("per_device_train_batch_size=", shapes[t.Shape].batch), "logging_steps=1",
	}, settings, t.Settings))
}
