package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/train"
)

// onCPU is the figures of the job in [task.train], in float32. The CPU's plugin is too big to carry, so they are
// recorded: `go test -tags integration ./dev/bench/gpu -run CheckPasses -update`.
//
//go:embed cpu.json
var onCPU []byte

// deterministic makes a GPU sum in a fixed order, and choose its kernels without timing them.
const deterministic = "--xla_gpu_deterministic_ops=true"

// outcome is what a short run came to.
type outcome struct {
	Figures map[string]float64 // by step and metric
	Hash    string             // of its last weights, moments and metrics
}

func (c *check) checks(ctx context.Context, t task) {
	t.Kind = "train"
	var unbroken outcome
	var err error
	for _, precision := range []struct {
		name, setting string
		tolerance     float64
	}{{"float32", "bf16=false", 2e-4}, {"bf16", "bf16=true", 3e-2}} {
		t.Settings = []string{precision.setting}
		finding, failure := "", error(nil)
		if unbroken, err = c.afresh(ctx, t); err == nil {
			finding, failure = agreement(unbroken.Figures, precision.tolerance)
		}
		c.report("parity, "+precision.name, finding, errors.Join(err, failure))
	}
	if err == nil && !c.resumes(ctx, "resume", t, unbroken) {
		t.XLAFlags = deterministic
		if unbroken, err = c.afresh(ctx, t); err != nil {
			c.report("resume, deterministic", "", err)
		} else {
			c.resumes(ctx, "resume, deterministic", t, unbroken)
		}
	}
	finding, err := ask[string](ctx, c, task{Kind: "exhaust", Device: t.Device})
	c.report("out of memory", finding, err)
}

func (c *check) afresh(ctx context.Context, t task) (outcome, error) {
	if err := os.RemoveAll(t.runDir()); err != nil {
		return outcome{}, err
	}
	return ask[outcome](ctx, c, t)
}

// resumes takes the second half of a finished run again, and reports whether that gave the same bits. That it didn't is no failure.
func (c *check) resumes(ctx context.Context, name string, t task, unbroken outcome) bool {
	t.Settings = append(slices.Clip(t.Settings), "resume_from_checkpoint="+filepath.Join(t.runDir(), "checkpoint-2"))
	resumed, err := ask[outcome](ctx, c, t)
	finding := "bit-identical"
	if resumed.Hash != unbroken.Hash {
		key, gap := furthest(resumed.Figures, unbroken.Figures)
		finding = fmt.Sprintf("NOT bit-identical; figures differ by up to %.1e (%s)", gap, key)
	}
	if t.XLAFlags != "" {
		finding += ", with XLA_FLAGS=" + t.XLAFlags
	}
	c.report(name, finding, err)
	return resumed.Hash == unbroken.Hash
}

func agreement(figures map[string]float64, tolerance float64) (string, error) {
	var want map[string]float64
	if err := json.Unmarshal(onCPU, &want); err != nil {
		return "", err
	}
	key, gap := furthest(figures, want)
	finding := fmt.Sprintf("%d figures differ from the CPU's float32 by up to %.1e (%s); the limit is %.0e", len(want), gap, key, tolerance)
	if len(want) == 0 || gap > tolerance {
		return "", errors.New(finding)
	}
	return finding, nil
}

// furthest finds the largest relative difference. A missing figure is infinitely far.
func furthest(got, want map[string]float64) (key string, gap float64) {
	for _, k := range slices.Sorted(maps.Keys(want)) {
		d := math.Inf(1)
		if value, ok := got[k]; ok {
			d = math.Abs(value-want[k]) / math.Abs(want[k])
		}
		if d >= gap {
			key, gap = k, d
		}
	}
	return key, gap
}

// train takes four steps with the regulariser, and measures attention. A batch fills several of a GPU's tiles.
func (t task) train(ctx context.Context) (outcome, error) {
	o := outcome{Figures: map[string]float64{}}
	job, err := t.job("max_steps=4", "save_steps=2", "learning_rate=1e-2", "task_perturbation.margin=1", "probe={episodes: 2, run: none}")
	if err != nil {
		return o, err
	}
	if err := train.SFT(ctx, job, train.WithLog(io.Discard)); err != nil {
		return o, err
	}
	lines, err := run.ReadLog(t.runDir())
	if err != nil {
		return o, err
	}
	for _, line := range lines {
		for _, key := range []string{"loss", "grad_norm", "task_perturbation/loss", "probe/nll", "attention/task", "attention/sink"} {
			if value, ok := line.Number(key); ok {
				o.Figures[fmt.Sprintf("step %v %s", line.Step, key)] = value
			}
		}
	}
	hash := sha256.New()
	for _, name := range []string{"metrics.jsonl", "checkpoint-4/model.safetensors", "checkpoint-4/adam_mean.state",
		"checkpoint-4/adam_variance.state"} {
		text, err := os.ReadFile(filepath.Join(t.runDir(), name))
		if err != nil {
			return o, err
		}
		hash.Write(text)
	}
	o.Hash = fmt.Sprintf("%x", hash.Sum(nil))
	return o, nil
}

// exhaust asks for more memory than there is, to see that heed knows this plugin's words for it.
func exhaust(rt *xla.Runtime) (string, error) {
	side := 1 << 25 // its square is beyond any address space
	if _, limit := rt.Memory(); limit > 0 {
		side = int(math.Sqrt(float64(limit) / 3))
	}
	err := func() (err error) {
		defer device.Recover(&err)
		device.Download[float32](rt.Kernels, rt.Kernels.Run("sum", sum, rt.Kernels.Zeros(side, side))[0])
		return nil
	}()
	if err == nil || !strings.Contains(err.Error(), "use_peft") {
		return "", fmt.Errorf("want advice, got: %v", err)
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return "gives advice: " + first, nil
}

func sum(in []*graph.Node) []*graph.Node { return []*graph.Node{graph.ReduceAllSum(in[0])} }
