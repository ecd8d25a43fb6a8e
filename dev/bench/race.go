package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	turn = 2 * time.Second // long beside the refilling of the CPU's caches, and short beside changes in the machine's load
	look = 20 * time.Millisecond
)

// A result is what a run showed from outside. Its times are by its own clock, which stands still during the others' turns.
type result struct {
	name, dir    string
	steps        []step
	began, ended time.Duration // began is when it said that its work was starting
	peakGB       float64
	loadedGB     float64 // the peak until it began
}

// race runs the entrants in turns, with all but one frozen, so that a change in the machine's speed falls on all alike.
func (b *bench) race(ctx context.Context, entrants ...entrant) (results []*result, _ error) {
	var running []*process
	defer func() {
		for _, p := range running {
			p.kill()
		}
	}()
	for _, e := range entrants {
		fmt.Fprintln(os.Stderr, "running", e.name)
		p, err := start(e, b.scratch)
		if err != nil {
			return nil, err
		}
		running, results = append(running, p), append(results, &p.result)
	}
	for len(running) > 0 {
		p := running[0]
		done, err := p.takeTurn(ctx)
		if err != nil {
			said, _ := os.ReadFile(p.log)
			return nil, fmt.Errorf("%s: %w\n%s", p.name, err, said)
		}
		if running = running[1:]; done {
			p.kill()
		} else {
			running = append(running, p)
		}
	}
	return results, nil
}

// alone runs one entrant.
func (b *bench) alone(ctx context.Context, e entrant) (*result, error) {
	results, err := b.race(ctx, e)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// A process is an entrant under way.
type process struct {
	result
	wanted     int // steps
	log        string
	pid        int
	exited     chan struct{}
	exitErr    error
	metrics    metricsReader
	residentGB float64
}

// start leaves the process frozen.
func start(e entrant, scratch string) (*process, error) {
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	p := &process{result: result{name: e.name, dir: filepath.Join(dir, "out")}, wanted: e.steps, log: filepath.Join(dir, "log"),
		exited: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := slices.Clone(e.command[1:])
	for i := range args {
		args[i] = strings.Replace(args[i], outDir, p.dir, 1)
	}
	cmd := exec.Command(e.command[0], args...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), e.env...), log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.pid = cmd.Process.Pid
	p.signal(syscall.SIGSTOP)
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) signal(s syscall.Signal) {
	if !p.hasExited() {
		_ = syscall.Kill(-p.pid, s) // it may have ended just now
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) takeTurn(ctx context.Context) (done bool, err error) {
	before, resumed := p.ended, time.Now()
	p.signal(syscall.SIGCONT)
	defer p.signal(syscall.SIGSTOP)
	for time.Since(resumed) < turn {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-p.exited:
		case <-time.After(look):
		}
		exited := p.hasExited() // before the look, so that it finds all that was written
		p.ended = before + time.Since(resumed)
		switch err := p.observe(); {
		case err != nil:
			return false, err
		case p.wanted > 0 && len(p.steps) >= p.wanted:
			p.steps = p.steps[:p.wanted]
			return true, p.check()
		case exited:
			return true, errors.Join(p.exitErr, p.check())
		}
	}
	return false, nil
}

func (p *process) check() error {
	switch {
	case len(p.steps) < p.wanted:
		return fmt.Errorf("logged %d steps of %d", len(p.steps), p.wanted)
	case p.peakGB == 0:
		return errors.New("can't read memory use from /proc: the benchmark needs Linux")
	}
	return nil
}

var beginning = regexp.MustCompile(`(?m)^(Training|Playing|Measuring)`)

// observe looks at the process's memory and its two files. Read errors are expected: the files start late, and the process ends.
func (p *process) observe() error {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if now := gigabytes(status, "VmRSS"); now > 0 {
		p.residentGB, p.peakGB = now, max(p.peakGB, gigabytes(status, "VmHWM"))
	}
	if p.began == 0 {
		if said, _ := os.ReadFile(p.log); beginning.Match(said) {
			p.began, p.loadedGB = p.ended, p.peakGB
		}
	}
	logged, _ := os.ReadFile(filepath.Join(p.dir, "metrics.jsonl"))
	steps, err := p.metrics.next(logged)
	for _, s := range steps {
		s.logged, s.residentGB = p.ended, p.residentGB
		p.steps = append(p.steps, s)
	}
	return err
}

// gigabytes reads a size from a process's status file, in units of 10⁹ bytes; 0 if it is not there.
func gigabytes(status []byte, field string) float64 {
	_, rest, _ := bytes.Cut(status, []byte(field+":"))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	kib, _ := strconv.ParseFloat(string(bytes.TrimSpace(number)), 64)
	return kib * 1024 / 1e9
}
