package train

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

// on gives the overrides of a job on that many devices, with the batch of two.
func on(t *testing.T, devices int, overrides ...string) []string {
	virtualDevices(t)
	return append([]string{fmt.Sprint("num_devices=", devices), "num_processes=2", "lr_scheduler_type=constant"}, overrides...)
}

// wantSameToRounding compares the figures that two finished runs logged, and their last weights.
func wantSameToRounding(t *testing.T, got, want *configs.Job) {
	t.Helper()
	var figures []map[string]float64
	for _, line := range golden.Must(golden.Metrics(want.OutputDir)) {
		numbers := map[string]float64{}
		for key, value := range line {
			if x, ok := value.(float64); ok {
				numbers[key] = x
			}
		}
		figures = append(figures, numbers)
	}
	compareLines(t, golden.Must(golden.Metrics(got.OutputDir)), figures, 1e-4)

	last := slices.Max(savedSteps(want))
	before, ours, theirs := readWeights(t, want.Model), readWeights(t, checkpoint(got, last)), readWeights(t, checkpoint(want, last))
	var apart, moved float64
	for name, w := range theirs {
		if before[name] == nil { // an adapter's
			before[name] = make([]float32, len(w))
		}
		apart, moved = apart+distance(ours[name], w), moved+distance(before[name], w)
	}
	if moved == 0 || apart > 1e-3*moved {
		t.Errorf("the weights are %g apart, and moved by %g", apart, moved)
	}
}

func TestSeveralDevicesFollowOne(t *testing.T) {
	t.Parallel()
	// Each update has four trees, which do not fall evenly to three devices.
	sft := []string{"max_steps=2", "per_device_train_batch_size=1", "gradient_accumulation_steps=2", "task_perturbation.weight=0.3",
		"dataset_name=" + shortRows(t)}
	for name, run := range map[string]func(t *testing.T, devices int) *configs.Job{
		"SFT with the regulariser": func(t *testing.T, devices int) *configs.Job {
			probed := append(sft, "task_perturbation.margin=1", "probe.episodes=1", "probe.run=none")
			return trained(t, newJob(t, on(t, devices, probed...)...))
		},
		"LoRA": func(t *testing.T, devices int) *configs.Job {
			return trained(t, newJob(t, on(t, devices, withLoRA(sft...)...)...))
		},
		"GRPO": func(t *testing.T, devices int) *configs.Job {
			job := newGRPOJob(t, on(t, devices, byLuck("max_steps=2", "per_device_train_batch_size=4", "beta=0.1",
				"env.max_steps=1", "rollout.decoding=constrained")...)...)
			reinforce(t, job)
			return job
		},
	} {
		t.Run(name, func(t *testing.T) {
			one := run(t, 1)
			wantSameToRounding(t, run(t, 2), one)
			wantSameToRounding(t, run(t, 3), one)
		})
	}
}

// shortRows are quick to train on.
func shortRows(t *testing.T) string {
	var rows []string
	for _, verb := range strings.Fields("wait go stop sit run eat look jump sing") {
		rows = append(rows, exchange("Your task is to: "+verb+".", verb))
	}
	return dataFile(t, rows...)
}

func TestAGPUsKernelsHandOverTheirGradientsToo(t *testing.T) {
	t.Parallel()
	settings := []string{"max_steps=1", "per_device_train_batch_size=1", "dataset_name=" + shortRows(t)}
	job := newJob(t, on(t, 2, settings...)...)
	check(t, ranks.Alone().Split(job.Devices, func(g *ranks.Group) error {
		s := golden.Must(openSession(t.Context(), g, job, options{log: io.Discard}))
		s.parameters.free()
		golden.Must(0, s.loadWeights(t.Context(), "", model.Options{GPU: true}))
		return errors.Join(g.Settle(s.loop(t.Context())), s.close())
	}))
	wantSameToRounding(t, job, trained(t, newJob(t, on(t, 1, settings...)...)))
}

func trained(t *testing.T, job *configs.Job) *configs.Job {
	train(t, job)
	return job
}

func TestACheckpointResumesOnAnyNumberOfDevices(t *testing.T) {
	t.Parallel()
	settings := on(t, 3, "max_steps=3", "per_device_train_batch_size=1", "gradient_accumulation_steps=2", "dataset_name="+shortRows(t))
	unbroken, same, other := trained(t, newJob(t, settings...)), newJob(t, settings...), newJob(t, settings...)
	trainUntil(t, same, 1)
	check(t, os.CopyFS(other.OutputDir, os.DirFS(same.OutputDir)))

	check(t, Resume(t.Context(), same.OutputDir, nil, WithLog(io.Discard)))
	wantSameBits(t, same, unbroken)
	check(t, Resume(t.Context(), other.OutputDir, []string{"num_devices=1", "max_steps=2"}, WithLog(io.Discard)))
	check(t, Resume(t.Context(), other.OutputDir, []string{"num_devices=2", "max_steps=3"}, WithLog(io.Discard)))
	wantSameToRounding(t, other, unbroken)
}

func TestAFailureOnOneDeviceStopsAll(t *testing.T) {
	t.Parallel()
	// The reward fails for one episode of the second round, and so on one device.
	failing := func(job *configs.Job, fail func() error) error {
		var calls atomic.Int32
		return GRPO(t.Context(), job, WithLog(io.Discard),
			WithReward("own", func(context.Context, *env.Episode, map[string]json.RawMessage) (float64, error) {
				if calls.Add(1) == 6 {
					return 0, fail()
				}
				return 0, nil // so that no device has a pass to make
			}))
	}
	settings := on(t, 3, "reward_funcs=go:own", "max_steps=3", "per_device_train_batch_size=2", "env.max_steps=1")
	job := newGRPOJob(t, settings...)
	wantError(t, failing(job, func() error { return errors.New("the grader is down") }), "the grader is down", "stopped after step 1")
	if !slices.Equal(savedSteps(job), []int{1}) {
		t.Errorf("saved steps %v", savedSteps(job))
	}

	defer func() { wantError(t, fmt.Errorf("%v", recover()), "a bug in the reward", "devices_test.go") }()
	failing(newGRPOJob(t, settings...), func() error { panic("a bug in the reward") })
}

func TestMoreDevicesThanThereAreIsRefusedAtOnce(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	err := SFT(t.Context(), newJob(t, "device=cuda", "num_devices=2", "dataset_name=absent.jsonl"), WithLog(io.Discard))
	if wantError(t, err, "num_devices is 2", "can use 0 GPUs"); !ui.IsWrong(err) {
		t.Error("the request was not blamed")
	}
}
