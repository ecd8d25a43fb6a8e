package run

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
)

// Tail returns lines of metrics.jsonl that are past the given step, reading from offset, and the offset to go on from.
// Together they hold at most limit values, unless the first alone has more. It may run beside [Run.Log]. Like a resume, it passes over a line that can't be read.
func Tail(path string, offset int64, after, limit int) (rows []map[string]any, next int64, err error) {
	f, err := os.Open(filepath.Join(path, metricsFile))
	if err != nil {
		return nil, offset, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, offset, err
	}
	for lines := bufio.NewReader(f); ; {
		line, err := lines.ReadBytes('\n')
		if err == io.EOF {
			break
		} else if err != nil {
			return rows, offset, err
		}
		if row, step, ok := parseLine(line); ok && step > after {
			if limit -= len(row); limit < 0 && rows != nil {
				break
			}
			rows = append(rows, row)
		}
		offset += int64(len(line))
	}
	return rows, offset, nil
}
