// Gpu checks heed on a GPU. It needs JAX's CUDA plugin and nothing else: no Go, network, model, data or CPU plugin.
//
//	go build -ldflags=-s -o heed-gpu ./dev/bench/gpu
//	./heed-gpu [-device cuda|cpu] [-peer PYTHON] [checks|0.6B|1.7B|8B|tiny]...
//
// With no part named it runs all but tiny. dev/bench/README.md explains what it prints.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/heed/heed/internal/compute/xla"
	_ "github.com/heed/heed/internal/compute/xla/onearena"
)

func main() {
	serveTask()
	device := flag.String("device", xla.CUDA, "cuda, or cpu to try the check itself")
	python := flag.String("peer", "", "a Python with transformers, PEFT and Accelerate, to time beside heed")
	flag.Parse()
	parts := flag.Args()
	if len(parts) == 0 {
		parts = []string{"checks", "0.6B", "1.7B", "8B"}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c := &check{out: os.Stdout, device: *device, python: *python, perform: apart}
	if err := c.run(ctx, parts); err != nil {
		fmt.Fprintln(os.Stderr, "heed-gpu:", err)
		os.Exit(1)
	}
}

// A check prints each finding as soon as it has it, so that one which runs out of time still tells something.
type check struct {
	out      io.Writer
	device   string
	python   string // of the peer; "" leaves it out
	perform  func(context.Context, task) ([]byte, error)
	failures int
}

func (c *check) run(ctx context.Context, parts []string) error {
	device := c.device
	if device != xla.CUDA && device != xla.CPU {
		return fmt.Errorf("no device %q: choose cuda or cpu", device)
	}
	for _, part := range parts {
		if _, ok := shapes[part]; !ok && part != "checks" {
			return fmt.Errorf("no part %q: choose checks, 0.6B, 1.7B, 8B or tiny, after any flags", part)
		}
		if device == xla.CPU && part != "checks" && part != "tiny" {
			return errors.New("on a CPU, name the parts that it can finish: checks and tiny")
		}
	}
	about, err := ask[string](ctx, c, task{Kind: "describe", Device: device})
	if err != nil {
		return err
	}
	c.report("device", about, nil)
	for _, part := range parts {
		if err := c.runPart(ctx, part); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	if c.failures > 0 {
		return fmt.Errorf("%d failed", c.failures)
	}
	return nil
}

// runPart returns an error only if the part could not be set up.
func (c *check) runPart(ctx context.Context, part string) error {
	dir, err := os.MkdirTemp("", "heed-gpu-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := task{Device: c.device, Dir: dir, Shape: part}
	if part == "checks" {
		t.Shape = "tiny"
	}
	if err := shapes[t.Shape].write(ctx, dir); err != nil {
		return fmt.Errorf("writing the model of %s under %s, which $TMPDIR can move: %w", part, filepath.Dir(dir), err)
	}
	if part == "checks" {
		c.checks(ctx, t)
		return nil
	}
	for _, t.Kind = range []string{"sft", "rollout"} {
		finding, err := ask[string](ctx, c, t)
		c.report(part+" "+t.Kind, finding, err)
		if c.python != "" {
			finding, err := c.askPeer(ctx, t)
			c.report("  in transformers", finding, err)
		}
	}
	return nil
}

func (c *check) report(name, finding string, err error) {
	if err != nil {
		c.failures++
		finding = "FAILED: " + err.Error()
	}
	fmt.Fprintf(c.out, "%-22s %s\n", name, finding)
}
