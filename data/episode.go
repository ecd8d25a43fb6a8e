package data

import (
	"encoding/json"
	"slices"
)

// Episode is one row of a data set: a conversation, held as text. Each exported method begins with [Episode.whole], as that may be on a [Shelf].
type Episode struct {
	Row   int    // counted from 0 over the whole data set
	Where string // the file and row, for messages

	// Task and TaskSource are set by [Episode.FindTask].
	Task       string
	TaskSource TaskSource

	Turns   []Turn
	Tools   json.RawMessage
	Kwargs  map[string]any // the row's own chat_template_kwargs
	Columns Record         // those that Read was asked for

	Instruction string // the task, in a layout that has a place for it
	Unanswered  bool   // all of it is a prompt
	Paired      bool   // what comes before its first step is a prompt, which is never trained

	Shelved shelved
}

// Column returns the row's value in a column that [Read] was asked for, as JSON. Dots lead into objects, as in
// reward_model.ground_truth. It is nil where the row has none, or null.
func (e *Episode) Column(name string) json.RawMessage { return e.Whole().Columns.At(name) }

// KeptColumns returns all the columns that were kept. The map must not be changed.
func (e *Episode) KeptColumns() map[string]json.RawMessage { return e.Whole().Columns }

// TemplateKwargs returns the row's own variables for the chat template, or nil.
func (e *Episode) TemplateKwargs() map[string]any { return e.Kwargs }

// An Extent is a half-open range of bytes.
type Extent struct{ Start, End int }

type Turn struct {
	Role, Content string
	Extra         json.RawMessage // an object of the other fields, for the template
	Trained       bool
	Tasks         []Extent // where the task stands in content
	Admissible    []string // what the next response may do
}

func (t *Turn) IsResponse() bool    { return t.Role == "assistant" }
func (t *Turn) IsSystem() bool      { return t.Role == "system" || t.Role == "developer" }
func (t *Turn) IsObservation() bool { return !t.IsResponse() && !t.IsSystem() }

// Steps lists the turns that are trained. A response that opens the conversation has no prompt, and is not one.
func (e *Episode) Steps() []int {
	var steps []int
	for i := 1; i < len(e.Turns); i++ {
		if e.Turns[i].Trained {
			steps = append(steps, i)
		}
	}
	return steps
}

// ObservationStart is the first turn after the last response before turn i.
func (e *Episode) ObservationStart(i int) int {
	for i > 0 && !e.Turns[i-1].IsResponse() {
		i--
	}
	return i
}

// TaskTurn is the first turn that holds the task, or the first observation if that comes later or none does.
func (e *Episode) TaskTurn() int {
	holder := slices.IndexFunc(e.Turns, func(t Turn) bool { return len(t.Tasks) > 0 })
	return max(holder, e.FirstObservation())
}

func (e *Episode) FirstObservation() int {
	return slices.IndexFunc(e.Turns, func(t Turn) bool { return t.IsObservation() })
}

// Opening is the first turn of play: the first observation, or the task's after a briefing.
func (e *Episode) Opening() int {
	if i := e.Briefing(); i >= 0 {
		return i + 2
	}
	return max(0, e.FirstObservation())
}

// Briefing finds a system prompt written as a user turn: the opening turn, an untrained "OK", then the task.
// It is -1 if there is none.
func (e *Episode) Briefing() int {
	i := e.FirstObservation()
	if i >= 0 && e.TaskTurn() == i+2 && e.Turns[i+1].IsResponse() && !e.Turns[i+1].Trained {
		return i
	}
	return -1
}
