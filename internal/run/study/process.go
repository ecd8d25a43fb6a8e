package study

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/heed/heed/configs"
)

// TrainApart gives a run a process of its own, so that one which crashes or runs out of memory takes no other with it,
// and each pays for its own compilation. The process is this program, which must be heed.
func TrainApart(ctx context.Context, config *configs.Job, log io.Writer) (cpu time.Duration, err error) {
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
