package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
)

// Log appends a line to metrics.jsonl: step, and then the metrics by name.
// JSON has no NaN or infinity, so those are written as null.
func (r *Run) Log(step int, metrics map[string]any) error {
	line := fmt.Appendf(nil, `{"step":%d`, step)
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		if name == "step" {
			continue
		}
		value := metrics[name]
		if v := reflect.ValueOf(value); v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
			value = nil
		}
		pair, err := json.Marshal(map[string]any{name: value})
		if err != nil {
			return fmt.Errorf("logging %s: %w", name, err)
		}
		line = fmt.Appendf(line, ",%s", pair[1:len(pair)-1])
	}
	line = append(line, "}\n"...)

	if _, err := r.metrics.Write(line); err != nil {
		// Half a line would spoil the next one too.
		return errors.Join(fmt.Errorf("logging step %d: %w%s", step, err, r.adviceOn(err)), r.metrics.Truncate(r.size))
	}
	r.size += int64(len(line))
	r.logged = step
	return nil
}

// Logged returns the step of the last line in metrics.jsonl, or -1 if it has none.
func (r *Run) Logged() int { return r.logged }

// ReadMetrics returns the lines of metrics.jsonl in the run folder at path, with
// numbers as float64. It takes no lock, and leaves out a half-written last line.
func ReadMetrics(path string) ([]map[string]any, error) {
	path = filepath.Join(path, metricsFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var rows []map[string]any
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if row, _, ok := parseLine(line); ok {
			rows = append(rows, row)
		} else if bytes.HasSuffix(line, []byte("\n")) && len(bytes.TrimSpace(line)) > 0 {
			return nil, fmt.Errorf("%s:%d: not a JSON object with a step; mend or delete the line", path, number)
		}
	}
	return rows, nil
}

func parseLine(line []byte) (row map[string]any, step int, ok bool) {
	// An editor may have added a byte order mark.
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &row) != nil {
		return nil, 0, false
	}
	number, ok := row["step"].(float64)
	return row, int(number), ok
}

func (r *Run) openMetrics() (err error) {
	if r.metrics, err = r.disk.Append(filepath.Join(r.path, metricsFile)); err != nil {
		return err
	}
	return r.Unlog(math.MaxInt)
}

// Unlog drops the lines from the given step on, and a torn one at the end. An unreadable line before that stays,
// as do the good lines around it. Before a whole line goes, the log is copied to metrics.jsonl.before-resume.
func (r *Run) Unlog(from int) error {
	text, err := os.ReadFile(filepath.Join(r.path, metricsFile))
	if err != nil {
		return err
	}
	read, keep := 0, 0
	r.logged = -1
	for line := range bytes.Lines(text) {
		read += len(line)
		if _, at, ok := parseLine(line); ok && at >= from {
			if err := r.WriteFile(metricsFile+".before-resume", text); err != nil {
				return err
			}
			break
		} else if ok {
			keep, r.logged = read, at
		}
	}
	r.size = int64(keep)
	switch {
	case keep < len(text):
		err = r.metrics.Truncate(r.size)
	case keep > 0 && text[keep-1] != '\n':
		_, err = r.metrics.Write([]byte("\n"))
		r.size++
	}
	return err
}
