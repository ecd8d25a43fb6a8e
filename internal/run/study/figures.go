package study

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/run"
)

// FiguresFile is the name of the table of finished runs, in the study's folder.
const FiguresFile = "figures.csv"

var (
	measured = regexp.MustCompile(`^(holdout/)?(attention/task(_uniform)?|probe/.+)$|^eval/(.+/success|decoding|guidance)$`)
	detail   = regexp.MustCompile(`_(low|high|n)$|^(holdout/)?probe/.*(episodes|temperature|decoding|contrasts|judge|set|skipped)$`)
)

// WriteFigures writes a row for each finished run: its cost, and the main figures of its last checkpoint.
func (s *Study) WriteFigures() error {
	first := []string{"arm", "seed", "step", "num_tokens", "seconds", "cpu_seconds"}
	var rows []map[string]string
	keys := map[string]bool{}
	for _, r := range s.Finished() {
		lines, err := run.ReadLog(r.Job.OutputDir)
		if err != nil {
			return err
		}
		row := map[string]string{"arm": r.Arm, "seed": strconv.FormatInt(r.Job.Seed, 10)}
		if !r.Untimed {
			row["seconds"], row["cpu_seconds"] = strconv.FormatFloat(r.Seconds, 'f', 1, 64), strconv.FormatFloat(r.CPUSeconds, 'f', 1, 64)
		}
		for _, line := range lines[max(len(lines)-1, 0):] {
			for key, value := range line.Object() {
				if measured.MatchString(key) && !detail.MatchString(key) {
					keys[key] = true
				} else if !slices.Contains(first, key) {
					continue
				}
				row[key] = cell(value)
			}
		}
		rows = append(rows, row)
	}

	header := append(first, slices.Sorted(maps.Keys(keys))...)
	records := [][]string{header}
	for _, row := range rows {
		record := make([]string, len(header))
		for i, key := range header {
			record[i] = row[key]
		}
		records = append(records, record)
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(records); err != nil {
		return err
	}
	return files.Write(filepath.Join(s.config.Dir, FiguresFile), text.Bytes())
}

// cell writes a metric to six decimal places, which keeps counts whole and the file small.
func cell(value any) string {
	x, isNumber := value.(files.Float)
	switch {
	case !isNumber:
		return fmt.Sprint(value)
	case math.IsNaN(float64(x)):
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(float64(x), 'f', 6, 64), "0"), ".")
}
