package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/ui"
)

// printScores prints how a model did on a file.
func printScores(out io.Writer, line map[string]any) {
	var rows [][]string
	add := func(name, format string, scale float64, meaning string) {
		if key := eval.DataPrefix + name; line[key] != nil {
			rows = append(rows, []string{ui.SafeText(name), number(format, line[key], scale), interval(format, line, key, scale),
				number("%.0f", line[key+"_n"], 1), meaning})
		}
	}
	add("action", "%.1f%%", 100, "steps with the right action")
	add("tool", "%.1f%%", 100, "calls with the right tool")
	add("reply", "%.1f%%", 100, "prose replies with no call")
	add("episode", "%.1f%%", 100, "episodes with every step right")
	add("reward", "%.3f", 1, "mean reward")
	for _, key := range slices.Sorted(maps.Keys(line)) {
		if name, ok := strings.CutPrefix(key, eval.DataPrefix+"rewards/"); ok && line[key+"_n"] != nil {
			add("rewards/"+name, "%.3f", 1, "before its weight")
		}
	}
	add("cut_off", "%.1f%%", 100, "responses that ran out of tokens")
	printTable(out, "Scores", []string{"figure", "value", "95% interval", "n", "counts"}, rows)
}

// cutOffNotices say where responses ran into the limit on tokens, since the figures then understate the model.
func cutOffNotices(line map[string]any) (notices []string) {
	for _, key := range slices.Sorted(maps.Keys(line)) {
		split, ok := strings.CutSuffix(strings.TrimPrefix(key, "eval/"), "/cut_off")
		if share, _ := line[key].(float64); ok && share > 0 && !strings.Contains(split, "/") {
			notices = append(notices, fmt.Sprintf("%s: %.1f%% of the responses were cut off; if they are long and not just endless, "+
				"raise eval.max_completion_length", split, 100*share))
		}
	}
	return notices
}
