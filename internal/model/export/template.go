package export

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/model/tokenizer"
)

const (
	templateFile    = "chat_template.jinja"
	tokenizerConfig = "tokenizer_config.json"
)

// settleTemplates makes the tokenizer's files hold the template, if they have one, as training ran it. It goes into both
// of the places where a template may be, since transformers prefers one and some servers read only the other.
func settleTemplates(files map[string][]byte, kwargs map[string]any) (found bool, _ error) {
	config, err := readObject(files[tokenizerConfig])
	if err != nil {
		return false, fmt.Errorf("%s: %w", tokenizerConfig, err)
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
		return false, nil
	}
	files[tokenizerConfig] = encode(config)
	return true, nil
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// withDefaults puts before a template what makes a server's variables those of training. A request can still set its own.
// Each line is a block, whose line break Jinja drops under transformers' settings.
func withDefaults(template string, kwargs map[string]any) string {
	template = tokenizer.StopClock(template)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(kwargs)) {
		set := assignment(name, literal(kwargs[name]))
		switch {
		case !identifier.MatchString(name): // no template can read it
		case strings.HasSuffix(name, "_token"): // the tokenizer always defines these
			lines = append(lines, set)
		default:
			lines = append(lines, fmt.Sprintf("{%%- if %s is not defined or %[1]s is none %%}%s{%%- endif %%}", name, set))
		}
	}
	if strings.Contains(template, "strftime_now") { // training had no clock, so the template used its own date
		lines = append(lines, assignment("strftime_now", noClock))
	}
	prefix := strings.Join(append(lines, ""), "\n")
	return prefix + strings.TrimPrefix(template, prefix) // an export may be exported again
}

const noClock = "heed_has_no_clock" // a variable that is never defined

func assignment(name, value string) string { return "{%- set " + name + " = " + value + " %}" }

// literal spells one of chat_template_kwargs' values in Jinja.
func literal(value any) string {
	var items []string
	switch v := value.(type) {
	case nil:
		return "none"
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
	return strings.TrimSpace(string(encode(value))) // JSON's text, numbers, true and false are Jinja's too, and training reads them as JSON
}
