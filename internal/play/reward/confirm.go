package reward

// This file makes sure that a reward program's answers belong to the episodes that they were read for.
//
// Answers are matched by their order alone, so one stray number, as from a forgotten print, shifts all that follow it. That shows only
// as a line too many at the end, which a slow program writes long after heed has read as many as it asked for. So heed has to know
// when the program is done with a batch, and it is done when it asks for more input.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrMisaligned marks a line too many that came only after the scores before it had been handed out, as can happen with a program
// that reads ahead of its work. Whatever was learned from those scores should not be kept.
var ErrMisaligned = errors.New("scores that were already used may have gone to the wrong episodes")

var errSpareLine = errors.New("wrote more lines than there were episodes")

// confirm sends the brace that opens the next line, whichever that will be, and waits until the program has read it.
// A program that takes one line at a time has by then written all that it had to say about the lines before.
func (p *program) confirm(ctx context.Context) error {
	if p.begun || p.lastLine == nil {
		return nil
	}
	if _, err := p.in.WriteString("{"); err != nil {
		return err
	}
	p.begun = true
	return p.await(ctx, func() bool { return !readable(p.stdin) })
}

// confirmLast does the same after the last batch, by ending the input and reading the output to its end.
func (p *program) confirmLast(ctx context.Context) error {
	if p.begun { // nothing was scored since the last confirmation
		return nil
	}
	for p.endInput(); ; {
		line, err := p.readLine(ctx, grace+2*p.slowest)
		if err != nil {
			return ctx.Err()
		}
		if _, err := parseReply(line); err == nil { // a farewell harms no score
			return spare(line)
		}
	}
}

// await waits until done, unless the program writes first. One that stays busy for its whole timeout is left to fail on its next answer.
func (p *program) await(ctx context.Context, done func() bool) error {
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		finished := done() || time.Since(began) > p.timeout // first, so that whatever was written before it is seen
		if err := p.silent(ctx); err != nil || finished {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// check is for the time between batches: the program must still run, and have written nothing since its last answer.
func (p *program) check(ctx context.Context) error {
	if p.ended {
		return nil
	}
	err := p.silent(ctx)
	if errors.Is(err, errSpareLine) && p.lastLine != nil {
		return fmt.Errorf("%w. That line came late, so %w", err, ErrMisaligned)
	}
	return err
}

// silent fails if the program has ended, or has written something that nobody asked for.
func (p *program) silent(ctx context.Context) error {
	if p.replies.Buffered() == 0 && !readable(p.out) {
		return nil
	}
	line, err := p.readLine(ctx, p.timeout)
	if err != nil {
		return fmt.Errorf("must keep running, and answer each line: %w", err)
	}
	return spare(line)
}

func spare(line string) error {
	return fmt.Errorf("%w (%.80q), and answers are matched by their order; %s", errSpareLine, line, stdoutAdvice)
}

// readable reports whether a read from the pipe would return at once.
func readable(pipe *os.File) (ready bool) {
	if raw, err := pipe.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			n, err := 0, error(unix.EINTR)
			for err == unix.EINTR {
				n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			}
			ready = n > 0
		})
	}
	return ready
}
