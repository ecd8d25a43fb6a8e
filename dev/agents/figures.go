package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/heed/heed/internal/files"
)

// A figure is a line of the file of results.
type figure struct {
	trial
	test, metric, value string
}

var (
	header = []string{"agent", "arm", "seed", "test", "metric", "value"}
	kept   = []string{"eval/data/episode", "eval/data/action", "eval/data/tool", "eval/data/reply", "eval/data/reward",
		"probe/replaced/follows", "verdict", "attention/task", "attention/observation"}
)

func readFigures() (all []figure, err error) {
	text, err := os.ReadFile(*figures)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord = len(header)
	lines, err := reader.ReadAll()
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	for _, l := range lines[1:] {
		all = append(all, figure{trial{l[0], l[1], l[2]}, l[3], l[4], l[5]})
	}
	return all, nil
}

func addFigures(t trial, test string, metrics object) error {
	all, err := readFigures()
	if err != nil {
		return err
	}
	for _, metric := range kept {
		switch value := metrics[metric].(type) {
		case float64:
			all = append(all, figure{t, test, metric, fmt.Sprintf("%.4f", value)})
		case string:
			all = append(all, figure{t, test, metric, value})
		}
	}
	lines := [][]string{header}
	for _, f := range all {
		lines = append(lines, []string{f.agent, f.arm, f.seed, f.test, f.metric, f.value})
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(lines); err != nil {
		return err
	}
	return files.Write(*figures, text.Bytes())
}
