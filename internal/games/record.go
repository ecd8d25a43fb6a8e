package games

import (
	"fmt"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/env/alfworld"
)

// Record is a played episode as a row of a data set.
type Record struct {
	Game       string     `json:"game" parquet:"game"` // a name that loads from any working folder
	TaskType   string     `json:"task_type" parquet:"task_type"`
	Task       string     `json:"task" parquet:"task"`
	Messages   []Message  `json:"messages" parquet:"messages,list"`                     // each observation and its response
	Admissible [][]string `json:"admissible_actions" parquet:"admissible_actions,list"` // for each response
	Won        bool       `json:"won" parquet:"won"`

	Invalid  int  `json:"-" parquet:"-"` // commands that were not admissible
	Resigned bool `json:"-" parquet:"-"`
}

// Message is a turn of a conversation.
type Message struct {
	Role    string `json:"role" parquet:"role"`
	Content string `json:"content" parquet:"content"`
}

// Steps counts the commands given.
func (r *Record) Steps() int { return len(r.Admissible) }

func record(g Game, e *env.Episode) (r Record, err error) {
	r = Record{TaskType: g.Type, Task: e.Task, Won: e.State.Won, Resigned: e.Resigned}
	for _, step := range e.Steps {
		r.Messages = append(r.Messages, Message{"user", step.Observation}, Message{"assistant", step.Response})
		r.Admissible = append(r.Admissible, step.Admissible)
		if !step.Valid() {
			r.Invalid++
		}
	}
	r.Game, err = alfworld.Absolute(g.Name)
	return r, err
}

// Resignations says how many of the games the player gave up, and why, or "" if it gave up none.
func Resignations(records []Record, byExpert bool) string {
	resigned := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return !r.Resigned })
	if len(resigned) == 0 {
		return ""
	}
	why := "their prompts outgrew max_length"
	if byExpert {
		why = "the expert does not understand their task, or finds it impossible"
	}
	return fmt.Sprintf("%d of %d games count as lost because %s (first %s, task %q)", len(resigned), len(records), why, resigned[0].Game, resigned[0].Task)
}
