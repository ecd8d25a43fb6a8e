package openenv

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
)

// An object is a JSON object.
type object map[string]json.RawMessage

// get returns the value at a name, which may lead through objects with dots. Null is as good as absent.
func (o object) get(name string) json.RawMessage {
	value, ok := o[name]
	if outer, rest, nested := strings.Cut(name, "."); !ok && nested {
		var inner object
		_ = json.Unmarshal(o[outer], &inner) // anything else holds nothing
		return inner.get(rest)
	}
	if string(value) == "null" {
		return nil
	}
	return value
}

// names lists the fields, and those of the metadata.
func (o object) names() []string {
	var metadata object
	_ = json.Unmarshal(o["metadata"], &metadata)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(name string) bool { return name == "metadata" })
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		names = append(names, "metadata."+name)
	}
	return names
}

// An answer is what the server says to a reset or a step.
type answer struct {
	observation object
	reward      float64
	done        bool
	err         error // of the fields read so far
}

// parseMessage returns the answer in a message, or the server's [refusal].
func parseMessage(message []byte) (*answer, error) {
	var m struct {
		Type string
		Data json.RawMessage
	}
	var data struct {
		Observation object
		Reward      any
		Done        *bool
	}
	r := new(refusal)
	if err := json.Unmarshal(message, &m); err == nil && m.Type == "error" && json.Unmarshal(m.Data, r) == nil {
		return nil, r
	} else if err != nil || m.Type != "observation" || json.Unmarshal(m.Data, &data) != nil || data.Observation == nil || data.Done == nil {
		return nil, fmt.Errorf("the server's answer is not an observation with a reward and done: %s", excerpt(message))
	}
	a := &answer{observation: data.Observation, done: *data.Done}
	switch reward := data.Reward.(type) {
	case nil:
	case bool:
		if reward {
			a.reward = 1
		}
	case float64:
		a.reward = reward
	default:
		return nil, fmt.Errorf("the server's reward is %s, not a number, a boolean or null", excerpt(files.JSON(reward)))
	}
	return a, nil
}

// read decodes a field, and reports whether it is there. One of the wrong type is added to a.err.
func (a *answer) read(name string, into any, want string) bool {
	value := a.observation.get(name)
	if value != nil && json.Unmarshal(value, into) != nil {
		a.fault("the observation's %s is %s, not %s", name, excerpt(value), want)
	}
	return value != nil
}

func (a *answer) fault(format string, args ...any) {
	a.err = errors.Join(a.err, fmt.Errorf(format, args...))
}

func (a *answer) text(name string) (text string) {
	a.read(name, &text, "text")
	return text
}

// list reads a list whose items are shown to a model.
func (a *answer) list(name string) (texts []string) {
	var items []json.RawMessage
	a.read(name, &items, "a list")
	for _, item := range items {
		texts = append(texts, shown(item))
	}
	return texts
}

// shown is a value as a model sees it: text as it is, and anything else as JSON.
func shown(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func excerpt(text []byte) string {
	const most = 200
	if len(text) > most {
		text = append(text[:most:most], "..."...)
	}
	return strings.ToValidUTF8(string(text), "")
}
