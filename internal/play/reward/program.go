package reward

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/child"
	"github.com/heed/heed/internal/ui"
)

// grace is how long a program has to end once its input or its output has.
const grace = 2 * time.Second

// A program is the user's reward function: it reads a line of JSON for each episode, and writes a line for each in turn.
type program struct {
	name    string
	timeout time.Duration
	process *child.Process
	in, out *os.File      // heed's ends of the program's standard input and output
	stdin   *os.File      // the program's own end, kept to see whether it has read everything
	replies *bufio.Reader // of out
	broken  error         // after a failure, replies can't be matched with episodes

	slowest  time.Duration // of the waits for an answer
	lastLine []byte        // that the program was sent
	begun    bool          // the next line's opening brace has been sent: see [program.confirm]
	ended    bool          // its input is closed
}

func start(r configs.Reward) (*program, error) {
	args, err := ui.CommandWords(r.Command)
	if err != nil {
		return nil, err
	}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close(), stdin.Close())
	}
	defer stdout.Close()
	p := &program{
		name: ui.ShownCommand(args), timeout: time.Duration(r.Timeout * float64(time.Second)),
		in: in, out: out, stdin: stdin, replies: bufio.NewReader(out),
	}
	// Python would hold its answers back until it had a buffer full.
	command := child.Command{Args: args, Dir: r.Directory, Env: []string{"PYTHONUNBUFFERED=1"}, Stdin: stdin, Stdout: stdout,
		Stderr: os.Stderr}
	if p.process, err = child.Start(command); err != nil {
		return nil, errors.Join(err, in.Close(), stdin.Close(), out.Close())
	}
	return p, nil
}

// try runs one exchange with the program, unless an earlier one failed.
func (p *program) try(exchange func() error) error {
	if p.broken == nil {
		if err := exchange(); err != nil {
			p.broken = fmt.Errorf("the reward program `%s` %w", p.name, err)
		}
	}
	return p.broken
}

// score sends a line for each episode, and reads as many answers.
func (p *program) score(ctx context.Context, played []Played) ([]float64, error) {
	if err := p.check(ctx); err != nil || len(played) == 0 {
		return nil, err
	}
	var text []byte
	for _, episode := range played {
		line, err := lineOf(episode)
		if err != nil {
			return nil, fmt.Errorf("can't be told about %s: %w", episode.Game.Name, err)
		}
		text, p.lastLine = append(text, line...), line
	}
	if p.begun {
		text, p.begun = text[1:], false
	}
	// Writing goes on beside reading, or both pipes could fill. If it fails, the missing answers say why.
	written := make(chan struct{})
	go func() {
		defer close(written)
		p.in.Write(text)
	}()

	scores := make([]float64, len(played))
	for i, episode := range played {
		began := time.Now()
		reply, err := p.readLine(ctx, p.timeout)
		if p.slowest = max(p.slowest, time.Since(began)); err == nil {
			scores[i], err = parseReply(reply)
		}
		if err != nil {
			return nil, fmt.Errorf("failed on %s: %w", episode.Game.Name, err)
		}
	}
	// A program that has answered lines which it has not read has printed something else, and the rest is on its way.
	return scores, p.await(ctx, func() bool {
		select {
		case <-written:
			return !readable(p.stdin)
		default:
			return false
		}
	})
}

const stdoutAdvice = "write one line for each episode, a number or null or a checklist, and anything else to standard error"

// readLine waits for the program's next line. A very long one comes in pieces, of which the first is no answer.
func (p *program) readLine(ctx context.Context, timeout time.Duration) (string, error) {
	p.out.SetReadDeadline(time.Now().Add(timeout))
	defer context.AfterFunc(ctx, func() { p.out.SetReadDeadline(time.Now()) })()
	line, err := p.replies.ReadSlice('\n')
	switch {
	case err == nil || err == bufio.ErrBufferFull:
		return strings.TrimSpace(string(line)), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "", fmt.Errorf("no answer came in %v; it must answer each line as it arrives and flush its output. "+
			"If it is only slow, raise reward.timeout", timeout)
	}
	return "", p.ending() // a line that a crash cut short may be part of a number
}

// ending says what became of a program whose output has ended.
func (p *program) ending() error {
	select {
	case <-p.process.Done():
		return errors.New(p.process.Report())
	case <-time.After(grace):
		return errors.New("it closed its output")
	}
}

// parseReply also takes what Python prints for None and for a comparison.
func parseReply(reply string) (score float64, err error) {
	if items, isList := strings.CutPrefix(reply, "["); isList {
		return parseChecklist(items)
	}
	switch reply {
	case "null", "None":
		return math.NaN(), nil
	case "true", "True":
		return 1, nil
	case "false", "False":
		return 0, nil
	}
	if json.Unmarshal([]byte(reply), &score) != nil {
		return 0, fmt.Errorf("it answered %.80q, which is not a finite number; %s", reply, stdoutAdvice)
	}
	return score, nil
}

// endInput tells the program that there are no more episodes, so that it can finish in its own way.
func (p *program) endInput() {
	if p.ended {
		return
	}
	if p.begun { // a job that stops early owes the rest of a line, and nobody reads the answer
		p.in.SetWriteDeadline(time.Now().Add(grace))
		p.in.Write(p.lastLine[1:])
	}
	p.in.Close()
	p.ended = true
}

// close gives the program a moment to finish, and then stops it.
func (p *program) close() {
	if p.endInput(); p.broken == nil {
		select {
		case <-p.process.Done():
		case <-time.After(grace):
		}
	}
	p.process.Stop()
	p.stdin.Close()
	p.out.Close()
}
