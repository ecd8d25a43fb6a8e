package run

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/heed/heed/internal/files"
)

// Log appends a line to metrics.jsonl.
func (r *Run) Log(line Line) error {
	text := append(files.JSON(line), '\n')
	if _, err := r.metrics.Write(text); err != nil {
		// Half a line would spoil the next one too.
		return errors.Join(fmt.Errorf("logging step %d: %w%s", line.Step, err, r.adviceOn(err)), r.metrics.Truncate(r.size))
	}
	r.size += int64(len(text))
	r.logged, r.backedUp = line.Step, false
	return nil
}

// Logged returns the step of the last line in metrics.jsonl, or -1 if it has none.
func (r *Run) Logged() int { return r.logged }

// ReadLog returns the lines of metrics.jsonl in the run folder dir. It takes no lock, and leaves out a half-written last line.
// [Load] is quicker for long runs, and goes on past damage.
func ReadLog(dir string) (lines []Line, _ error) {
	path := filepath.Join(dir, metricsFile)
	log, err := files.ReadText(path)
	if err != nil {
		return nil, err
	}
	number := 0
	for text := range bytes.Lines(log) {
		number++
		if line, err := parseLine(text); err == nil {
			lines = append(lines, line)
		} else if bytes.HasSuffix(text, []byte("\n")) && len(bytes.TrimSpace(text)) > 0 {
			return nil, fmt.Errorf("%s:%d: %w; mend or delete the line", path, number, err)
		}
	}
	return lines, nil
}

// Tail follows the log of an open run. It returns the lines that are past the given step, reading from offset, and the
// offset to go on from. Together they hold at most limit values, unless the first alone has more.
// It may run beside [Run.Log]. Like a resume, it passes over a line that can't be read.
func Tail(dir string, offset int64, after, limit int) (lines []Line, next int64, err error) {
	f, err := os.Open(filepath.Join(dir, metricsFile))
	if err != nil {
		return nil, offset, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, offset, err
	}
	for log := bufio.NewReader(f); ; {
		text, err := log.ReadBytes('\n')
		if err == io.EOF {
			return lines, offset, nil
		} else if err != nil {
			return lines, offset, err
		}
		if line, err := parseLine(text); err == nil && line.Step > after {
			if limit -= 1 + line.Len(); limit < 0 && lines != nil {
				return lines, offset, nil
			}
			lines = append(lines, line)
		}
		offset += int64(len(text))
	}
}

// openMetrics readies the log for appending. One that an editor saved in another encoding becomes plain UTF-8 again.
func (r *Run) openMetrics() error {
	path := filepath.Join(r.path, metricsFile)
	raw, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := files.Text(raw)
	if end, _, _ := linesBefore(text, math.MaxInt); end == 0 && !isTorn(text) {
		return fmt.Errorf(`%s: no line is a JSON object with a step, like {"step": 10, "loss": 1.5}. Save it as UTF-8 with an object `+
			"on each line or, to go on without the earlier metrics, move it out of the run", path)
	}
	if !bytes.Equal(text, raw) {
		if err := r.WriteFile(metricsFile, text); err != nil {
			return err
		}
	}
	if r.metrics, err = r.disk.Append(path); err != nil {
		return err
	}
	return r.Unlog(math.MaxInt)
}

// Unlog drops the lines from the given step on, and what can't be read at the end. An unreadable line between good ones stays.
// Before more than a half-written line goes, the log is copied to metrics.jsonl.before-resume.
func (r *Run) Unlog(from int) error {
	text, err := os.ReadFile(filepath.Join(r.path, metricsFile))
	if err != nil {
		return err
	}
	keep, last, dropsLine := linesBefore(text, from)
	if (dropsLine || !isTorn(text[keep:])) && !r.backedUp {
		if err := r.WriteFile(metricsFile+".before-resume", text); err != nil {
			return err
		}
		r.backedUp = true
	}
	r.size, r.logged = int64(keep), last
	switch {
	case keep < len(text):
		err = r.metrics.Truncate(r.size)
	case keep > 0 && text[keep-1] != '\n':
		_, err = r.metrics.Write([]byte("\n"))
		r.size++
	}
	return err
}

// linesBefore finds the last readable line that comes before any from the given step on. It returns where that line ends
// and its step, or 0 and -1, and whether there is a line from that step on.
func linesBefore(log []byte, from int) (end, last int, more bool) {
	read, last := 0, -1
	for text := range bytes.Lines(log) {
		read += len(text)
		if step, err := scanLine(text, func([]byte) bool { return false }, nil); err == nil && step >= from {
			return end, last, true
		} else if err == nil {
			end, last = read, step
		}
	}
	return end, last, false
}

// isTorn reports whether text is no more than a kill or a power cut leaves after the last whole line: part of a line, or zeros.
func isTorn(text []byte) bool {
	text = bytes.TrimLeft(text, "\x00\r\n\t ")
	return len(text) == 0 || text[0] == '{' && !bytes.ContainsAny(text, "\r\n")
}
