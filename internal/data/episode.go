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

	turns   []turn
	tools   json.RawMessage
	kwargs  map[string]any // the row's own chat_template_kwargs
	columns record         // those that Read was asked for

	instruction string // the task, in a layout that has a place for it
	unanswered  bool   // all of it is a prompt
	paired      bool   // what comes before its first step is a prompt, which is never trained

	shelved shelved
}

// Column returns the row's value in a column that [Read] was asked for, as JSON. Dots lead into objects, as in
// reward_model.ground_truth. It is nil where the row has none, or null.
func (e *Episode) Column(name string) json.RawMessage { return e.whole().columns.at(name) }

// Columns returns all the columns that were kept. The map must not be changed.
func (e *Episode) Columns() map[string]json.RawMessage { return e.whole().columns }

// TemplateKwargs returns the row's own variables for the chat template, or nil.
func (e *Episode) TemplateKwargs() map[string]any { return e.kwargs }

// An extent is a half-open range of bytes.
type extent struct{ start, end int }

type turn struct {
	role, content string
	extra         json.RawMessage // an object of the other fields, for the template
	trained       bool
	tasks         []extent // where the task stands in content
	admissible    []string // what the next response may do
}

func (t *turn) isResponse() bool    { return t.role == "assistant" }
func (t *turn) isSystem() bool      { return t.role == "system" || t.role == "developer" }
func (t *turn) isObservation() bool { return !t.isResponse() && !t.isSystem() }

// steps lists the turns that are trained. A response that opens the conversation has no prompt, and is not one.
func (e *Episode) steps() []int {
	var steps []int
	for i := 1; i < len(e.turns); i++ {
		if e.turns[i].trained {
			steps = append(steps, i)
		}
	}
	return steps
}

// observationStart is the first turn after the last response before turn i.
func (e *Episode) observationStart(i int) int {
	for i > 0 && !e.turns[i-1].isResponse() {
		i--
	}
	return i
}

// taskTurn is the first turn that holds the task, or the first observation if that comes later or none does.
func (e *Episode) taskTurn() int {
	holder := slices.IndexFunc(e.turns, func(t turn) bool { return len(t.tasks) > 0 })
	return max(holder, e.firstObservation())
}

func (e *Episode) firstObservation() int {
	return slices.IndexFunc(e.turns, func(t turn) bool { return t.isObservation() })
}

// opening is the first turn of play: the first observation, or the task's after a briefing.
func (e *Episode) opening() int {
	if i := e.briefing(); i >= 0 {
		return i + 2
	}
	return max(0, e.firstObservation())
}

// briefing finds a system prompt written as a user turn: the opening turn, an untrained "OK", then the task.
// It is -1 if there is none.
func (e *Episode) briefing() int {
	i := e.firstObservation()
	if i >= 0 && e.taskTurn() == i+2 && e.turns[i+1].isResponse() && !e.turns[i+1].trained {
		return i
	}
	return -1
}
