package run

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/ui"
)

// Series is one metric, at rising steps. A value that was logged as null, because it was not finite, is NaN.
type Series struct {
	Steps  []int
	Values []float64
}

// At gives the finite value at a step. A nil series has none.
func (s *Series) At(step int) (float64, bool) {
	if s == nil {
		return 0, false
	}
	i, found := slices.BinarySearch(s.Steps, step)
	if !found || math.IsNaN(s.Values[i]) {
		return 0, false
	}
	return s.Values[i], true
}

// order sorts by step, keeps the last value logged for each, and returns how many it dropped.
func (s *Series) order() (dropped int) {
	index := make([]int, len(s.Steps))
	for i := range index {
		index[i] = i
	}
	slices.SortStableFunc(index, func(a, b int) int { return cmp.Compare(s.Steps[a], s.Steps[b]) })
	var sorted Series
	for n, i := range index {
		if n+1 == len(index) || s.Steps[index[n+1]] != s.Steps[i] {
			sorted.Steps, sorted.Values = append(sorted.Steps, s.Steps[i]), append(sorted.Values, s.Values[i])
		}
	}
	*s = sorted
	return len(index) - len(s.Steps)
}

// A logReader takes in metrics.jsonl a line at a time, and sorts it into series.
type logReader struct {
	run     *Results
	keep    func(key string) bool
	columns map[string]*column
	fields  []field // of the line in hand
}

type column struct {
	Series
	key             string
	kept, unordered bool
}

type field struct {
	column *column
	value
}

func (r *Results) readMetrics(keep func(key string) bool) error {
	path := filepath.Join(r.Dir, metricsFile)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	log := &logReader{run: r, keep: keep, columns: map[string]*column{}}
	lines := bufio.NewScanner(files.TextReader(bufio.NewReaderSize(file, 1<<18)))
	lines.Buffer(make([]byte, 1<<16), math.MaxInt)
	var bad []int
	torn := false
	for number := 1; lines.Scan(); number++ {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			err := log.add(line)
			if torn = err != nil && !bytes.HasSuffix(line, []byte("}")); err != nil {
				bad = append(bad, number)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	if r.Last < 0 && len(bad) > 0 && !(torn && len(bad) == 1) {
		return fmt.Errorf(`%s:%d: %w, nor is any other line; each should be like {"step": 10, "loss": 1.5}`, path, bad[0], errLine)
	}
	if torn {
		r.note("line %d, the last of %s, is not whole and is left out", bad[len(bad)-1], metricsFile)
		bad = bad[:len(bad)-1]
	}
	if len(bad) > 0 {
		r.note("line %d of %s is %v, and is left out (lines like it in all: %d)", bad[0], metricsFile, errLine, len(bad))
	}
	log.finish()
	return nil
}

// add takes in all of a line or, if it is damaged, none of it.
func (l *logReader) add(line []byte) error {
	l.fields = l.fields[:0]
	var c *column
	want := func(name []byte) bool { c = l.column(name); return c.kept }
	step, err := scanLine(line, want, func(v value) { l.fields = append(l.fields, field{c, v}) })
	if err != nil {
		return err
	}
	l.run.Last = max(l.run.Last, step)
	for _, f := range l.fields {
		c := f.column
		if f.isText {
			if l.run.Texts[c.key] == nil {
				l.run.Texts[c.key] = map[int]string{}
			}
			l.run.Texts[c.key][step] = ui.OneLine(f.text)
			continue
		}
		c.unordered = c.unordered || len(c.Steps) > 0 && step <= c.Steps[len(c.Steps)-1]
		c.Steps, c.Values = append(c.Steps, step), append(c.Values, f.number)
	}
	return nil
}

func (l *logReader) column(key []byte) *column {
	c := l.columns[string(key)]
	if c == nil {
		c = &column{key: ui.OneLine(string(key))}
		c.kept, l.columns[string(key)] = l.keep(c.key), c
	}
	return c
}

func (l *logReader) finish() {
	repeated := 0
	for _, c := range l.columns {
		if c.unordered {
			repeated = max(repeated, c.order())
		}
		if len(c.Steps) > 0 {
			l.run.Numbers[c.key] = &c.Series
		}
	}
	if repeated > 0 {
		l.run.note("%s logs some steps more than once, and the last line for each is used (lines left out: %d)", metricsFile, repeated)
	}
}
