package openenv

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fields name the parts of a server's actions and observations. One that is left empty has its usual name, given in
// the comment, if the server has that. Failing that, Action and Observation are the only fields that could be meant.
// An observation's field may lie within another, as in metadata.task.
type Fields struct {
	Action string // text: the command
	Calls  string // calls: a list of {name, arguments}

	Observation string // text
	Task        string // task
	TaskType    string // task_type
	System      string // system: the system prompt
	Admissible  string // admissible: a list of commands
	Won         string // won
	Tools       string // tools: a list of function schemas
	Results     string // results: one for each call
	Expert      string // expert: the next command, or list of calls
}

// A schema is the answer to GET /schema.
type schema struct {
	Action, Observation shape
	AtReset             shape `json:"reset_observation"`
}

// A shape is the JSON Schema of an object, or of one of its fields.
type shape struct {
	Type       any
	AnyOf      []shape
	Const      any
	Properties map[string]shape
	Required   []string
}

// is reports whether a value may be of a JSON type.
func (s shape) is(kind string) bool {
	kinds, _ := s.Type.([]any)
	return s.Type == kind || slices.Contains(kinds, any(kind)) || slices.ContainsFunc(s.AnyOf, func(s shape) bool { return s.is(kind) })
}

// fields lists the environment's own fields, less those given.
func (s shape) fields(except ...string) []string {
	except = append(except, "metadata", "reward", "done")
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Properties)), func(name string) bool { return slices.Contains(except, name) })
}

func (s shape) has(name string) bool {
	outer, _, _ := strings.Cut(name, ".")
	_, ok := s.Properties[outer]
	return ok
}

func (s shape) requires(name string) bool { return slices.Contains(s.Required, name) }

// only returns the one of the names that is required, or text, or there at all, in that order of preference.
func (s shape) only(names []string) string {
	text := func(name string) bool { return s.Properties[name].is("string") }
	requiredText := func(name string) bool { return s.requires(name) && text(name) }
	for _, suits := range []func(string) bool{requiredText, text, func(string) bool { return true }} {
		if found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !suits(name) }); len(found) == 1 {
			return found[0]
		} else if len(found) > 1 {
			break
		}
	}
	return ""
}

// A dialect is the fields that one server has. Action and Calls are empty if it lacks them.
type dialect struct {
	Fields
	action, observation shape
	mcp                 bool // it lists and calls tools with OpenEnv's own actions
}

func (s schema) dialect(named Fields) (*dialect, error) {
	if s.Action.Properties == nil || s.Observation.Properties == nil {
		return nil, errors.New("the server's /schema does not describe an action and an observation")
	}
	d := &dialect{Fields: named, action: s.Action, observation: s.Observation}
	for name, field := range s.AtReset.Properties {
		if !d.observation.has(name) {
			d.observation.Properties[name] = field
		}
	}
	kind := s.Action.Properties["type"].Const
	d.mcp = kind == "call_tool" || kind == "list_tools" || len(s.Action.fields()) == 0
	return d, errors.Join(d.chooseAction(), d.chooseObservation())
}

func (d *dialect) chooseAction() error {
	a := d.action
	for _, f := range [][2]string{{"action", d.Action}, {"calls", d.Calls}} {
		if f[1] != "" && (d.mcp || !slices.Contains(a.fields(), f[1])) {
			return missing(f[0], f[1], "action", a)
		}
	}
	if d.mcp {
		return nil
	}
	if d.Calls == "" && a.has("calls") && d.Action != "calls" {
		d.Calls = "calls"
	}
	candidates := a.fields(d.Calls)
	required := slices.DeleteFunc(slices.Clone(candidates), func(name string) bool { return !a.requires(name) })
	switch {
	case len(required) > 1:
		return fmt.Errorf("the server's action requires %s, but heed fills in one field; give the others defaults, or offer the "+
			"action as a tool", strings.Join(required, ", "))
	case len(required) == 1 && d.Action != "" && d.Action != required[0]:
		return fmt.Errorf("openenv.action_field is %q, but the server's action requires %s", d.Action, required[0])
	case len(required) == 1:
		d.Action = required[0]
	case d.Action == "" && slices.Contains(candidates, "text"):
		d.Action = "text"
	case d.Action == "":
		if d.Action = a.only(candidates); d.Calls != "" && !a.Properties[d.Action].is("string") {
			d.Action = ""
		}
	}
	if d.Action == "" && d.Calls == "" {
		return fmt.Errorf("set openenv.action_field to the field of the server's action that takes the model's command: it has %s",
			listed(a.fields()))
	}
	return nil
}

func (d *dialect) chooseObservation() error {
	o := d.observation
	var errs []error
	var taken []string
	for _, f := range []struct {
		usual string
		name  *string
	}{
		{"task", &d.Task}, {"task_type", &d.TaskType}, {"system", &d.System}, {"admissible", &d.Admissible},
		{"won", &d.Won}, {"tools", &d.Tools}, {"results", &d.Results}, {"expert", &d.Expert},
	} {
		// The schema of a server with OpenEnv's own tools describes only the answer to a call.
		if *f.name != "" && !o.has(*f.name) && !d.mcp {
			errs = append(errs, missing(f.usual, *f.name, "observation", o))
		}
		*f.name = cmp.Or(*f.name, f.usual)
		taken = append(taken, *f.name)
	}
	switch candidates := o.fields(taken...); {
	case d.Observation != "" && !o.has(d.Observation) && !d.mcp:
		errs = append(errs, missing("observation", d.Observation, "observation", o))
	case d.Observation != "":
	case o.has("text") || d.mcp || len(candidates) == 0 && d.Calls != "":
		d.Observation = "text"
	default:
		if d.Observation = o.only(candidates); d.Observation == "" {
			errs = append(errs, fmt.Errorf("set openenv.observation_field to the field of the server's observation that the model "+
				"is shown: it has %s", listed(o.fields())))
		}
	}
	return errors.Join(errs...)
}

func missing(role, name, of string, s shape) error {
	return fmt.Errorf("openenv.%s_field is %q, but the server's %s has %s", role, name, of, listed(s.fields()))
}

func listed(names []string) string { return cmp.Or(strings.Join(names, ", "), "no fields") }

func (d *dialect) String() string {
	var parts []string
	if d.mcp {
		parts = append(parts, "tools are called by call_tool")
	}
	for _, f := range [][2]string{{"commands go to", d.Action}, {"tool calls go to", d.Calls}} {
		if f[1] != "" {
			parts = append(parts, fmt.Sprintf("%s %q", f[0], f[1]))
		}
	}
	if d.observation.has(d.Observation) {
		parts = append(parts, fmt.Sprintf("the model is shown %q", d.Observation))
	}
	if !d.observation.has(d.Won) {
		parts = append(parts, "a game is won if it ends on a reward above 0")
	}
	return strings.Join(parts, "; ")
}
