package play

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
)

// Record is a played episode as a row of a data set.
type Record struct {
	Game       string     `json:"game,omitempty" parquet:"game"` // a name that loads from any working folder
	TaskType   string     `json:"task_type" parquet:"task_type"`
	Task       string     `json:"task" parquet:"task"`
	Messages   []Message  `json:"messages" parquet:"messages,list"`                     // what was shown, and each response
	Admissible [][]string `json:"admissible_actions" parquet:"admissible_actions,list"` // for each response
	Won        bool       `json:"won" parquet:"won"`
	Reward     float64    `json:"reward" parquet:"reward"` // the return
	Tools      JSON       `json:"tools,omitempty" parquet:"tools,optional"`

	// An evaluation adds these: see [Game.Review].
	Stages       map[string]bool `json:"stages,omitempty" parquet:"-"`
	Failure      string          `json:"failure,omitempty" parquet:"-"`
	Solved       string          `json:"solved,omitempty" parquet:"-"`        // the task that was fulfilled instead
	FirstMistake *int            `json:"first_mistake,omitempty" parquet:"-"` // a response, counted from 0
	Located      *int            `json:"located,omitempty" parquet:"-"`       // likewise: the first mistake by a locator
	WentBack     *int            `json:"went_back,omitempty" parquet:"-"`     // in a second try, the response that was replaced

	Episode  *env.Episode `json:"-" parquet:"-"` // as it was played
	Invalid  int          `json:"-" parquet:"-"` // commands that were not admissible, or not well formed
	CutOff   int          `json:"-" parquet:"-"` // responses that ran into the limit on tokens
	Resigned bool         `json:"-" parquet:"-"`
	Lost     error        `json:"-" parquet:"-"` // why it was not played to its end; Won and Reward then mean nothing
}

// Message is a turn of a conversation.
type Message struct {
	Role      string `json:"role" parquet:"role"`
	Content   string `json:"content" parquet:"content"`
	ToolCalls JSON   `json:"tool_calls,omitempty" parquet:"tool_calls,optional"`
}

// JSON is a nested value whose shape varies from row to row. Parquet holds it as text.
type JSON string

// MarshalJSON writes the value itself.
func (j JSON) MarshalJSON() ([]byte, error) { return []byte(j), nil }

// UnmarshalJSON keeps the value's text.
func (j *JSON) UnmarshalJSON(text []byte) error {
	*j = JSON(text)
	return nil
}

// Steps counts the commands given.
func (r *Record) Steps() int { return len(r.Admissible) }

// Turns gives the messages as they would be read back from a file.
func (r *Record) Turns() []data.Turn {
	turns := make([]data.Turn, len(r.Messages))
	for i, m := range r.Messages {
		if turns[i] = (data.Turn{Role: m.Role, Content: m.Content}); m.ToolCalls != "" {
			turns[i].Extra = json.RawMessage(`{"tool_calls":` + m.ToolCalls + "}")
		}
	}
	return turns
}

// NewRecord writes down an episode of a game.
func NewRecord(g Game, e *env.Episode) (r Record, err error) {
	first := e.First()
	r = Record{TaskType: cmp.Or(g.Type, first.TaskType), Task: e.Task, Won: e.State.Won, Reward: e.Return(), Tools: JSON(first.Tools),
		Resigned: e.Resigned, Lost: e.Lost}
	r.Episode = e
	called := false
	for _, step := range e.Steps {
		said, err := response(step.Action)
		if err != nil {
			return r, fmt.Errorf("%s: %w", g.Name, err)
		}
		told := shown(step.State)
		if last := len(told) - 1; last >= 0 && told[last].Role == "assistant" { // a prefill, with which the response begins
			told = told[:last]
		}
		r.Messages, called = append(append(r.Messages, told...), said), said.ToolCalls != ""
		r.Admissible = append(r.Admissible, append([]string{}, step.Admissible...)) // never null
		if !step.Valid() {
			r.Invalid++
		}
		if step.CutOff {
			r.CutOff++
		}
	}
	if called && e.State.Turns != nil { // no call is left without its result
		r.Messages = append(r.Messages, shown(e.State)...)
	}
	r.Game, err = Absolute(g.Name)
	return r, err
}

func shown(s env.State) (messages []Message) {
	if s.Turns == nil {
		return []Message{{Role: "user", Content: s.Observation}}
	}
	for _, turn := range s.Turns {
		var extra struct {
			ToolCalls JSON `json:"tool_calls"`
		}
		_ = json.Unmarshal(turn.Extra, &extra) // most turns have none
		messages = append(messages, Message{turn.Role, turn.Content, extra.ToolCalls})
	}
	return messages
}

// response holds calls apart from the text, so that any model's template can write them its own way.
// What never reached the environment stays as the model wrote it.
func response(a env.Action) (Message, error) {
	if a.Calls == nil || a.Malformed {
		return Message{Role: "assistant", Content: a.Response}, nil
	}
	type call struct {
		Type     string   `json:"type"`
		Function env.Call `json:"function"`
	}
	calls := make([]call, len(a.Calls))
	for i, c := range a.Calls {
		calls[i] = call{"function", c}
	}
	text, err := files.JSONLines(calls)
	return Message{"assistant", a.Said, JSON(bytes.TrimSpace(text))}, err
}

// Resignations says how many of the games the player gave up, and why, or "" if it gave up none.
func Resignations(records []Record, byExpert bool) string {
	resigned := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return !r.Resigned })
	if len(resigned) == 0 {
		return ""
	}
	why := "their prompts outgrew max_length"
	if byExpert && IsRemote(resigned[0].Game) {
		why = "the server's expert gave no action"
	} else if byExpert {
		why = "the expert does not understand their task, or finds it impossible"
	}
	return fmt.Sprintf("%d of %d games count as lost because %s (first %s, task %q)", len(resigned), len(records), why, resigned[0].Game,
		resigned[0].Task)
}

// Played parts the records of games that were played to their end from the others, which notice counts unless there are none.
func Played(records []Record) (played, leftOut []Record, notice string) {
	for _, r := range records {
		if r.Lost == nil {
			played = append(played, r)
		} else {
			leftOut = append(leftOut, r)
		}
	}
	if len(leftOut) > 0 {
		notice = fmt.Sprintf("%d of %d games are left out because the environment failed each time they were played (first %s: %v)",
			len(leftOut), len(records), leftOut[0].Game, leftOut[0].Lost)
	}
	return played, leftOut, notice
}
