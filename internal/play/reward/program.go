package reward

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/child"
)

// grace is how long a program has to end once its input or its output has.
const grace = 2 * time.Second

// A program is the user's reward function: it reads a line of JSON for each episode, and writes a line for each in turn.
type program struct {
	name    string
	timeout time.Duration
	process *child.Process
	in      *os.File
	replies chan string   // closed when the output ends
	closing chan struct{} // tells the reader that nobody listens
	broken  error         // after a failure, replies can't be matched with episodes
}

func start(r *configs.Reward) (*program, error) {
	args, err := child.Words(r.Command)
	if err != nil {
		return nil, err
	}
	if r.Directory, err = filepath.Abs(r.Directory); err != nil {
		return nil, err
	}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()
	p := &program{
		name: strings.Join(args, " "), timeout: time.Duration(r.Timeout * float64(time.Second)),
		in: in, replies: make(chan string, 1), closing: make(chan struct{}),
	}
	// Python would hold its answers back until it had a buffer full.
	command := child.Command{Args: args, Dir: r.Directory, Env: []string{"PYTHONUNBUFFERED=1"}, Stdin: stdin, Stdout: stdout, Stderr: os.Stderr}
	if p.process, err = child.Start(command); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	go p.read(out)
	return p, nil
}

// read passes on the program's lines. A very long one comes in pieces, of which the first is no answer.
func (p *program) read(out *os.File) {
	defer out.Close()
	defer close(p.replies)
	for lines := bufio.NewReader(out); ; {
		line, err := lines.ReadSlice('\n')
		if err != nil && err != bufio.ErrBufferFull { // a line that a crash cut short may be part of a number
			return
		}
		select {
		case p.replies <- string(line):
		case <-p.closing:
		}
	}
}

func (p *program) score(ctx context.Context, played []Played) (scores []float64, err error) {
	if p.broken != nil {
		return nil, p.broken
	}
	if scores, err = p.exchange(ctx, played); err != nil {
		p.broken = fmt.Errorf("the reward program `%s` %w", p.name, err)
	}
	return scores, p.broken
}

func (p *program) exchange(ctx context.Context, played []Played) ([]float64, error) {
	if err := p.silent(); err != nil {
		return nil, err
	}
	var text []byte
	for _, episode := range played {
		line, err := lineOf(episode)
		if err != nil {
			return nil, fmt.Errorf("can't be told about %s: %w", episode.Game.Name, err)
		}
		text = append(text, line...)
	}
	// Writing goes on beside reading, or both pipes could fill. If it fails, the missing answers say why.
	go p.in.Write(text)

	scores := make([]float64, len(played))
	for i, episode := range played {
		var err error
		if scores[i], err = p.next(ctx); err != nil {
			return nil, fmt.Errorf("failed on %s: %w", episode.Game.Name, err)
		}
	}
	return scores, p.silent()
}

const stdoutAdvice = "write one line for each episode, a number or null or a checklist, and anything else to standard error"

// silent checks that the program runs, and has said no more than it was asked.
func (p *program) silent() error {
	select {
	case reply, open := <-p.replies:
		if !open {
			return fmt.Errorf("must keep running, and answer each line: %w", p.ending())
		}
		return fmt.Errorf("wrote more lines than there were episodes (%.80q), so scores may have gone to the wrong ones; %s", strings.TrimSpace(reply), stdoutAdvice)
	default:
		return nil
	}
}

func (p *program) next(ctx context.Context) (float64, error) {
	select {
	case reply, open := <-p.replies:
		if !open {
			return 0, p.ending()
		}
		return parseReply(strings.TrimSpace(reply))
	case <-time.After(p.timeout):
		return 0, fmt.Errorf("no answer came in %v; it must answer each line as it arrives and flush its output. If it is only slow, raise reward.timeout", p.timeout)
	case <-ctx.Done():
		return 0, ctx.Err()
	}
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

// close ends the program's input, so that it can finish in its own way, and then stops it.
func (p *program) close() {
	if p.in.Close() != nil {
		return // closed before
	}
	close(p.closing)
	if p.broken == nil {
		select {
		case <-p.process.Done():
		case <-time.After(grace):
		}
	}
	p.process.Stop()
}
