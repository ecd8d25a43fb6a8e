package data

import (
	"encoding/json"
	"slices"
)

// An Episode is one row of a data set: a conversation, held as text.
//
// The text of a large data set is kept on disk, and such an episode has no Turns, Tools, Columns or Instruction
// until it is made [Episode.Whole]. The methods that read text do that themselves, except for those that
// give the number of a turn, since their caller needs the Turns too.
type Episode struct {
	Row   int    // counted from 0 over the whole data set
	Where string // the file and row, for messages
	File  *File  // nil if it was played rather than read

	// These are set by [Episode.FindTask].
	Task       string
	Later      []string // the tasks that follow it in the same conversation
	TaskSource TaskSource

	Turns   []Turn
	Tools   json.RawMessage            // a list of schemas, or nil
	Kwargs  map[string]any             // the row's own variables for the chat template
	Columns map[string]json.RawMessage // those that the reader was asked to keep

	Instruction string // the task, in a layout that has a place for it
	Unanswered  bool   // all of it is a prompt; if its last turn is a response, the model is to continue that
	Document    bool   // it is plain text, held as a response to an empty turn, and takes no chat template
	Paired      bool   // what comes before its first step is a prompt, which is never trained

	load func(*Episode) // see Offload
}

// Offload frees the episode's text. load must put it back into the copy that it is given, and may be called from any goroutine.
func (e *Episode) Offload(load func(*Episode)) {
	e.Turns, e.Tools, e.Columns, e.Instruction, e.load = nil, nil, nil, "", load
}

// Whole is the episode with its text: itself, or a copy if the text was offloaded.
func (e *Episode) Whole() *Episode {
	if e.load == nil {
		return e
	}
	c := *e
	c.load = nil
	e.load(&c)
	if c.Task != "" && c.TaskSource != NotInPrompt {
		c.locateTask()
	}
	return &c
}

// A Message is a turn as a chat template takes it.
type Message struct {
	Role, Content string
	// Extra is a JSON object of the message's other fields, such as tool_calls,
	// or nil. A "content" in it, which may be null or a list, replaces Content.
	Extra json.RawMessage
}

// An Extent is a half-open range of bytes.
type Extent struct{ Start, End int }

// A Turn is a [Message] of an episode, with what training needs to know of it.
type Turn struct {
	Role, Content string
	Extra         json.RawMessage
	Trained       bool

	// Masked are the stretches of a response's Content that are only context, in order and apart. A prefill, the start of
	// a response that the prompt gives, is one that starts at 0.
	Masked     []Extent
	Tasks      []Extent // where the task stands in Content
	Admissible []string // the actions that the next response may take
}

// IsResponse reports whether the turn is the agent's.
func (t *Turn) IsResponse() bool { return t.Role == "assistant" }

// IsSystem reports whether the turn is a system prompt.
func (t *Turn) IsSystem() bool { return t.Role == "system" || t.Role == "developer" }

// IsObservation reports whether the turn is a user's or a tool's.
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

// FirstObservation is the first turn of a user or a tool, or -1.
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
	if i >= 0 && e.TaskSource != Guessed && e.TaskTurn() == i+2 && e.Turns[i+1].IsResponse() && !e.Turns[i+1].Trained {
		return i
	}
	return -1
}
