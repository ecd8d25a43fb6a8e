package read

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// bookkeeping matches the names of columns that nobody expects a model to read.
var bookkeeping = regexp.MustCompile(`(?i)(?:^|[_.])(?:id|uuid|idx|index)$|^(?:key|split|fold|game|from_game|task_type|admissible_actions)$`)

// unreadText lists the row's columns that hold text which is in none of its turns, and which the job has no other use for.
func (p *rowParser) unreadText() (unread []string) {
	check := func(name, path string, value jsonval.Value) {
		if !p.uses(path) && !leadsInto(path, p.Keep...) && !leadsInto(path, p.Reward, p.Episode) && !bookkeeping.MatchString(name) &&
			!slices.Contains(unread, path) && p.hasUnreadText(value) {
			unread = append(unread, path)
		}
	}
	for name, value := range p.row {
		if !slices.Contains(p.heeded, name) {
			check(name, cmp.Or(p.paths[name], name), value)
		}
	}
	for _, step := range p.steps {
		for name, value := range step {
			if !leadsInto(name, p.Observation, p.Response, p.Result) && !among(name, thoughtFields) {
				check(name, cmp.Or(p.Steps, gatheredSteps)+"."+name, value)
			}
		}
	}
	return unread
}

// hasUnreadText looks at text, and at the first of a list of texts or objects.
func (p *rowParser) hasUnreadText(value jsonval.Value) bool {
	var items []jsonval.Value
	if len(value) > 0 && value[0] == '[' && json.Unmarshal(value, &items) == nil && len(items) > 0 {
		var fields jsonval.Record
		if value = items[0]; json.Unmarshal(value, &fields) == nil {
			return textPaths(fields, "", 2) != nil || isMessage(fields)
		}
	}
	if len(value) == 0 || value[0] != '"' {
		return false
	}
	text, _ := jsonval.AsText(value)
	_, isNumber := asNumber(value) // CSV has only text
	if _, isBool := asBool(value); isBool || isNumber || strings.TrimSpace(text) == "" {
		return false
	}
	// A word may be in a turn by chance.
	return !strings.Contains(text, " ") ||
		!slices.ContainsFunc(p.episode.Turns, func(t data.Turn) bool { return strings.Contains(t.Content, text) })
}
