package perturb

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ownValues maps the ids and names of another request to those that this one has in their place, as far as it has them
// by a step. A value is matched by its key in a tool call or a tool's result, and failing that by its shape.
func (s *sample) ownValues(own, other *parsed, step int) map[string]string {
	values, used := map[string]string{}, map[string]bool{}
	pair := func(theirs string, candidates []string) {
		if _, paired := values[theirs]; paired {
			return
		}
		if i := slices.IndexFunc(candidates, func(value string) bool { return !used[value] }); i >= 0 {
			values[theirs], used[candidates[i]] = candidates[i], true
		}
	}
	keepsTask := s.literal || own.Rules
	for _, a := range other.actions {
		for _, theirs := range a.arguments {
			switch {
			case theirs.origin == quoted && !keepsTask:
				pair(theirs.value, own.valuesOf(theirs.key, quoted, len(own.Steps)-1))
			case theirs.origin == observed:
				pair(theirs.value, slices.Concat(own.valuesOf(theirs.key, observed, step), own.fields(theirs.key, step)))
			}
		}
	}
	if !keepsTask {
		for _, id := range other.ids() {
			pair(id, slices.DeleteFunc(idPattern.FindAllString(own.Task, -1), func(mine string) bool { return shape(mine) != shape(id) }))
		}
	}
	return values
}

// valuesOf lists the values of one origin that the request's calls give a key, up to a step.
func (p *parsed) valuesOf(key string, from origin, step int) (values []string) {
	for _, a := range p.actions[:step+1] {
		for _, argument := range a.arguments {
			if argument.key == key && argument.origin == from {
				values = append(values, argument.value)
			}
		}
	}
	return values
}

// field matches a key and its plain value, in JSON or in Python's spelling of it.
var field = regexp.MustCompile(`["'](\w+)["']\s*:\s*(?:"([^"\\]{1,80})"|'([^'\\]{1,80})'|([\w.-]+))`)

// fields lists the values that the observations up to a step give a key.
func (p *parsed) fields(key string, step int) (values []string) {
	for _, s := range p.Steps[:step+1] {
		for _, match := range field.FindAllStringSubmatch(s.Observation, -1) {
			if match[1] == key {
				values = append(values, cmp.Or(match[2:]...))
			}
		}
	}
	return values
}

// shape is alike for ids of one sort: as long, with digits in the same places.
func shape(id string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return '9'
		}
		return 'a'
	}, id)
}

// replace makes all the replacements at once, of whole words in any case, the longest first.
func replace(text string, values map[string]string) string {
	olds := slices.SortedFunc(maps.Keys(values), longestFirst)
	var out strings.Builder
	for at := 0; at < len(text); {
		if i := slices.IndexFunc(olds, func(old string) bool { return standsAt(text, old, at) }); i >= 0 {
			out.WriteString(values[olds[i]])
			at += len(olds[i])
		} else {
			out.WriteByte(text[at])
			at++
		}
	}
	return out.String()
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

// contains reports whether text has the value as whole words, in any case.
func contains(text, value string) bool {
	for at := range text {
		if standsAt(text, value, at) {
			return true
		}
	}
	return false
}

func standsAt(text, value string, at int) bool {
	end := at + len(value)
	return value != "" && end <= len(text) && strings.EqualFold(text[at:end], value) && !withinWord(text, at) && !withinWord(text, end)
}

func withinWord(text string, at int) bool {
	joins := func(r rune) bool { return r == '_' || (unicode.IsLetter(r) || unicode.IsDigit(r)) && !isUnspaced(r) }
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return joins(before) && joins(after)
}
