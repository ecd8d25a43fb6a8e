// Package child runs a user's program beside heed: with no shell, and for no longer than heed runs.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// patience is how long a program has to end by itself once it is told to.
const patience = 5 * time.Second

// A Command says what to start.
type Command struct {
	Args   []string
	Dir    string   // "": heed's own working folder
	Env    []string // added to heed's environment
	Stdin  *os.File // nil: nothing to read
	Stdout *os.File // nil: its end is kept for [Process.Report]
	Stderr *os.File // likewise
}

// Check reports whether the program is there to be started.
func Check(c Command) error {
	if c.Dir != "" {
		if _, err := os.ReadDir(c.Dir); err != nil {
			return fmt.Errorf("its working folder can't be used: %w", err)
		}
	}
	name := c.Args[0]
	if strings.Contains(name, "/") && !filepath.IsAbs(name) && c.Dir != "" {
		name = c.Dir + "/" + name // not Join, which would drop a ./ and send LookPath to PATH
	}
	_, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("there is no program %q on PATH; start a script through its interpreter, as in `python script.py`, or "+
			"give its path, as in ./script", name)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%s is not executable; start a script through its interpreter, as in `python script.py`", name)
	}
	return err
}

// A Process is a program that was started.
type Process struct {
	cmd    *exec.Cmd
	group  int
	output tail
	done   chan struct{}
	stop   sync.Once
}

// Start starts the program in a process group of its own, so that Ctrl-C reaches heed alone, which saves first.
func Start(c Command) (*Process, error) {
	if err := Check(c); err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(c.Args[0], c.Args[1:]...), done: make(chan struct{})}
	p.cmd.Dir = c.Dir
	p.cmd.Env = append(p.cmd.Environ(), c.Env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if c.Stdin != nil {
		p.cmd.Stdin = c.Stdin
	}
	if c.Stdout != nil {
		p.cmd.Stdout = c.Stdout
	}
	if c.Stderr != nil {
		p.cmd.Stderr = c.Stderr
	}
	p.cmd.WaitDelay = time.Second // a process that it left behind may hold its output open

	// The keeper comes first, so that there is no moment at which killing heed would leave the program running.
	keeper, err := startKeeper()
	if err != nil {
		return nil, fmt.Errorf("starting the process that would stop it if heed were killed: %w", err)
	}
	p.group = keeper.Process.Pid
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.group}
	endGroup := func() {
		p.signal(syscall.SIGKILL)
		keeper.Wait()
		close(p.done)
	}
	if err := p.cmd.Start(); err != nil {
		endGroup()
		return nil, err
	}
	go func() {
		p.cmd.Wait() // Report reads the outcome from ProcessState
		endGroup()
	}()
	return p, nil
}

// startKeeper begins a process group with a process that ends the group once its input closes, as that does however
// heed ends. The kernel's death signal would reach the program alone, and on Linux only.
func startKeeper() (*exec.Cmd, error) {
	keeper := exec.Command("/bin/sh", "-c", `trap '' TERM; read -r line; kill -s TERM 0; sleep 5; kill -s KILL 0`)
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := keeper.StdinPipe(); err != nil { // open until Wait
		return nil, err
	}
	return keeper, keeper.Start()
}

// Done is closed once the program has ended, and whatever it started has been killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Report says how the program ended, if it has, and what it wrote last. It is empty if there is neither.
func (p *Process) Report() string {
	var parts []string
	select {
	case <-p.done:
		parts = append(parts, "it ended with "+p.cmd.ProcessState.String())
	default:
	}
	if text := p.output.String(); text != "" {
		parts = append(parts, "its last output:\n  "+strings.ReplaceAll(text, "\n", "\n  "))
	}
	return strings.Join(parts, "; ")
}

// Stop ends the program and whatever it started, and waits for that. Calling it again does nothing.
func (p *Process) Stop() {
	p.stop.Do(func() {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			select {
			case <-p.done: // its number may be another's by now
			default:
				p.signal(signal)
			}
			select {
			case <-p.done:
			case <-time.After(patience):
			}
		}
	})
}

func (p *Process) signal(s syscall.Signal) {
	syscall.Kill(-p.group, s)
	if p.cmd.Process != nil {
		syscall.Kill(-p.cmd.Process.Pid, s) // the group that it leads, if it has left the keeper's
	}
}

// A tail keeps the end of what is written to it.
type tail struct {
	mutex sync.Mutex
	text  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 2000
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-size):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.text), ""))
}
