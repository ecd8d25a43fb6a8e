package track

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/run"
)

const (
	progressFormat = 1
	valuesAtOnce   = 1000        // what MLflow takes in a request: a round that is cut short is sent again, so it should be one
	pause          = time.Second // between rounds, so that quick steps share a request
	longestPause   = 30 * time.Second
)

// progress is what the run folder remembers of a tracker, in tracking/NAME.json.
type progress struct {
	Format int    `json:"format"`
	Sent   int    `json:"sent"`           // the last step that the tracker has, or -1
	Tags   int    `json:"tags,omitempty"` // TensorBoard's tagsVersion
	RunID  string `json:"run_id,omitempty"`
	Folder string `json:"folder,omitempty"` // where the run lay when it got that id
}

// follower feeds one sink from metrics.jsonl.
type follower struct {
	name, dir string
	sink      sink

	grown, moved, done chan struct{}
	ending             chan Outcome
	notices            chan string
	cancel             context.CancelFunc

	// The goroutine's own, until done is closed.
	progress progress
	opened   bool
	offset   int64
	err      error // of the last round
}

func (f *follower) path() string { return filepath.Join(f.dir, "tracking", f.name+".json") }

func (f *follower) start(logged int) {
	f.grown, f.moved, f.done = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	f.ending, f.notices = make(chan Outcome, 1), make(chan string, 16)
	if err := f.recall(); err != nil {
		f.notice(fmt.Sprintf("%v; sending the whole run again", err))
		f.progress = progress{Format: progressFormat, Sent: -1}
	}
	if f.progress.Sent > logged {
		// A resume has dropped lines. That is noted at once, since they may be logged anew before the sink answers.
		f.progress.Sent = logged
		if err := f.remember(); err != nil {
			f.notice(err.Error())
		}
	}
	var ctx context.Context
	ctx, f.cancel = context.WithCancel(context.Background())
	go f.follow(ctx)
}

func (f *follower) follow(ctx context.Context) {
	defer close(f.done)
	for wait := pause; ; {
		err := f.catchUp(ctx)
		switch {
		case err != nil && f.err == nil:
			f.notice(fmt.Sprintf("%v; training goes on, and heed keeps trying", err))
		case err == nil && f.err != nil:
			f.notice("caught up")
		}
		var work <-chan struct{} = f.grown
		if f.err = err; err != nil {
			wait, work = min(2*wait, longestPause), nil
		} else {
			wait = pause
		}
		if outcome, over := f.idle(wait, work); over {
			if f.err = f.catchUp(ctx); f.err == nil {
				f.err = f.sink.close(ctx, outcome)
			}
			return
		}
	}
}

// idle waits for a while, and then for work unless that is nil. The run's end cuts both short.
func (f *follower) idle(wait time.Duration, work <-chan struct{}) (outcome Outcome, over bool) {
	select {
	case outcome = <-f.ending:
		return outcome, true
	case <-time.After(wait):
	}
	if work != nil {
		select {
		case outcome, over = <-f.ending:
		case <-work:
		}
	}
	return outcome, over
}

// catchUp sends every line that the sink doesn't have.
func (f *follower) catchUp(ctx context.Context) error {
	if !f.opened {
		if err := errors.Join(f.sink.open(ctx, &f.progress), f.remember()); err != nil {
			return err
		}
		f.opened = true
	}
	for ctx.Err() == nil {
		signal(f.moved)
		lines, next, err := run.Tail(f.dir, f.offset, f.progress.Sent, valuesAtOnce)
		if err != nil || len(lines) == 0 {
			return err
		}
		if err := f.sink.send(ctx, lines); err != nil {
			return err
		}
		f.offset, f.progress.Sent = next, lines[len(lines)-1].Step
		if err := f.remember(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f *follower) finish(outcome Outcome) {
	defer f.cancel()
	f.ending <- outcome
	for deadline := time.NewTimer(patience); ; {
		select {
		case <-f.done:
			if errors.Is(f.err, context.Canceled) {
				f.err = errors.New("it did not take them in time")
			}
			return
		case <-deadline.C:
			f.cancel()
		case <-f.moved:
			if outcome != Stopped {
				deadline.Reset(patience)
			}
		}
	}
}

func (f *follower) recall() error {
	f.progress = progress{Format: progressFormat, Sent: -1}
	text, err := files.ReadText(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if json.Unmarshal(text, &f.progress) != nil || f.progress.Format != progressFormat {
		return fmt.Errorf("%s is damaged, or from a newer heed", f.path())
	}
	return nil
}

func (f *follower) remember() error {
	text, err := json.Marshal(f.progress)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.path()), 0o777); err != nil {
		return err
	}
	return files.Write(f.path(), text)
}

// notice leaves a message for tell. A tracker that fails and recovers over and over may lose some.
func (f *follower) notice(text string) {
	select {
	case f.notices <- f.name + ": " + text:
	default:
	}
}

func (f *follower) tell(notify func(string)) {
	for len(f.notices) > 0 {
		notify(<-f.notices)
	}
}
