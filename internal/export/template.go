package export

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	templateFile    = "chat_template.jinja"
	tokenizerConfig = "tokenizer_config.json"
)

// settleTemplates makes the tokenizer's files hold the template as training ran it. It goes into both
// of the places where a template may be, since transformers prefers one and some servers read only the other.
func settleTemplates(files map[string][]byte, kwargs map[string]any) error {
	config, err := readObject(files[tokenizerConfig])
	if err != nil {
		return fmt.Errorf("%s: %w", tokenizerConfig, err)
	}
	template := string(files[templateFile])
	var named []map[string]string
	switch {
	case template != "" || json.Unmarshal(config["chat_template"], &template) == nil && template != "":
		template = withDefaults(template, kwargs)
		files[templateFile], config["chat_template"] = []byte(template), encode(template)
	case json.Unmarshal(config["chat_template"], &named) == nil && named != nil:
		for _, one := range named {
			one["template"] = withDefaults(one["template"], kwargs)
		}
		config["chat_template"] = encode(named)
	default:
		return nil
	}
	files[tokenizerConfig] = encode(config)
	return nil
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// withDefaults puts before a template what makes a server's variables those of training. A request can still set its own.
// Each line is a block, whose line break Jinja drops under transformers' settings.
func withDefaults(template string, kwargs map[string]any) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(kwargs)) {
		set := fmt.Sprintf("{%%- set %s = %s %%}", name, literal(kwargs[name]))
		switch {
		case !identifier.MatchString(name): // no template can read it
		case strings.HasSuffix(name, "_token"): // the tokenizer always defines these
			lines = append(lines, set)
		default:
			lines = append(lines, fmt.Sprintf("{%%- if %s is not defined or %[1]s is none %%}%s{%%- endif %%}", name, set))
		}
	}
	if strings.Contains(template, "strftime_now") { // training had no clock, so the template used its own date
		lines = append(lines, "{%- set strftime_now = heed_has_no_clock %}")
	}
	var prefix strings.Builder
	for _, line := range lines {
		if !strings.Contains(template, line) { // as when an export is exported again
			prefix.WriteString(line + "\n")
		}
	}
	return prefix.String() + template
}

// literal spells one of chat_template_kwargs' values in Jinja.
func literal(value any) string {
	var items []string
	switch v := value.(type) {
	case nil:
		return "none"
	case float64:
		text := strconv.FormatFloat(v, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text
	case []any:
		for _, item := range v {
			items = append(items, literal(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, literal(name)+": "+literal(v[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return strings.TrimSpace(string(encode(value))) // JSON's text, whole numbers, true and false are Jinja's too
}
