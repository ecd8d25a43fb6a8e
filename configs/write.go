package configs

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// YAML writes out every key of the job, defaults included, so that a later
// version of heed with other defaults still reads the same job. It fails if
// [Load] would not read the result back. Given keys or sections, it writes only those.
func (j *Job) YAML(only ...string) ([]byte, error) {
	var text []byte
	section := ""
	for _, k := range j.keys() {
		if only != nil && !slices.Contains(only, k.name) && !slices.Contains(only, sectionOf(k.name)) {
			continue
		}
		if k.grpo && j.Method != "grpo" {
			continue
		}
		if s := sectionOf(k.name); s != section {
			section = s
			text = fmt.Appendf(text, "\n%s:\n", section)
		}
		indent := ""
		if section != "" {
			indent = "  "
		}
		value := " " + k.text()
		if v := k.value(); v.Kind() == reflect.Map && v.Len() > 0 {
			line := "\n  " + indent
			value = line + strings.Join(formatPairs(v), line)
		}
		text = fmt.Appendf(text, "%s%s:%s\n", indent, leafOf(k.name), value)
	}
	l := newLoader()
	if l.stored = true; only != nil {
		l.optional = []string{modelKey, datasetKey}
	}
	if _, err := l.load("config.yaml", text, nil); err != nil {
		return nil, err
	}
	return text, nil
}

// text returns the key's value as one line of YAML.
func (k key) text() string {
	if field, ok := k.field.(selfCoded); ok {
		return format(reflect.ValueOf(field.value()))
	}
	v := k.value()
	isEmpty := v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
	if k.unset != "" && isEmpty {
		return "null"
	}
	if v.CanFloat() && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) < 1e15 {
		return strconv.FormatInt(int64(v.Float()), 10) // 500 steps, not 500.0
	}
	return format(v)
}

func format(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Invalid:
		return "null"
	case reflect.Pointer, reflect.Interface:
		return format(v.Elem())
	case reflect.String:
		return formatString(v.String())
	case reflect.Float64:
		// With no point, Python would read 2e-05 as text and 1 as an integer.
		text := strconv.FormatFloat(v.Float(), 'g', -1, 64)
		return bareDigits.ReplaceAllString(text, "$1.0$2")
	case reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = format(v.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Map:
		return "{" + strings.Join(formatPairs(v), ", ") + "}"
	}
	return fmt.Sprint(v)
}

var (
	bareDigits = regexp.MustCompile(`^(-?\d+)(e.*)?$`)
	plainText  = regexp.MustCompile(`^([A-Za-z/]|\.\.?/)[\w./-]*$`)
)

func formatString(s string) string {
	if plainText.MatchString(s) && (&node{text: s}).free() == s {
		return s
	}
	return strconv.Quote(s) // Go's escapes are a subset of YAML's
}

func formatPairs(m reflect.Value) []string {
	values := map[string]string{}
	for name, value := range m.Seq2() {
		values[format(name)] = format(value)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+": "+values[name])
	}
	return pairs
}
