package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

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
