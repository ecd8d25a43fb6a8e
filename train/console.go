package train

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/heed/heed/internal/ui"
)

// console shows notices and progress. A terminal gets one line that is rewritten; a file gets a line per logged step.
type console struct {
	out      io.Writer
	terminal bool
	showing  bool      // a status line is on the terminal
	said     time.Time // when the last line was written

	first, total int                  // steps
	elapsed      func() time.Duration // since the first of those began, less compiling, which later steps don't repeat
	tokens       int                  // trained on by this process
	busy         time.Duration        // spent in steps, as opposed to saves and probes
}

func newConsole(out io.Writer) *console {
	file, ok := out.(*os.File)
	return &console{out: out, terminal: ok && term.IsTerminal(int(file.Fd())), said: time.Now()}
}

func (c *console) notice(text string) {
	c.clear()
	fmt.Fprintln(c.out, ui.SafeText(ui.HideSecrets(text)))
	c.said = time.Now()
}

// status shows what is going on until the next thing is said. A file gets it only after a minute's silence,
// so that a long probe does not look like a hang in a job's log.
func (c *console) status(text string) {
	if c.terminal {
		fmt.Fprint(c.out, "\r\x1b[K", text)
		c.showing = true
	} else if time.Since(c.said) >= time.Minute {
		c.notice(text)
	}
}

func (c *console) clear() {
	if c.showing {
		fmt.Fprint(c.out, "\r\x1b[K")
		c.showing = false
	}
}

// start begins the steps after done. compiling gives the time that the process has spent on that so far.
func (c *console) start(done, total int, compiling func() time.Duration) {
	started, before := time.Now(), compiling()
	c.first, c.total = done, total
	c.elapsed = func() time.Duration { return time.Since(started) - (compiling() - before) }
	if done == total {
		c.notice(fmt.Sprintf("All %d steps are done; a higher max_steps would train further", total))
	} else {
		c.notice(fmt.Sprintf("Training steps %d to %d", done+1, total))
	}
}

// timeStep returns the function that stops the clock.
func (c *console) timeStep() func() {
	began := time.Now()
	return func() { c.busy += time.Since(began) }
}

// progress shows the loss and any reward as the log has them.
func (c *console) progress(step int, means map[string]float64, logged bool) {
	left, rewarded := c.elapsed()/time.Duration(step-c.first)*time.Duration(c.total-step), ""
	if reward, ok := means["reward"]; ok {
		rewarded = fmt.Sprintf("  reward %.3f", reward)
	}
	loss := strings.Replace(fmt.Sprintf("%.4f", means["loss"]), "-0.0000", "0.0000", 1) // GRPO's is often 0 but for rounding
	text := fmt.Sprintf("step %d/%d  loss %s%s  %.0f tokens/s  %s left",
		step, c.total, loss, rewarded, float64(c.tokens)/c.busy.Seconds(), left.Round(time.Second))
	if step == c.total || !c.terminal && (logged || step == c.first+1) {
		c.notice(text)
	} else {
		c.status(text)
	}
}
