package play

import (
	"context"

	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
)

// PromptGame makes a game of a data set's row, which shows the row's turns and ends at the first response.
// The task and its type may be "".
func PromptGame(row *data.Episode, task, taskType string) Game {
	return Game{Name: row.Where, Task: task, Type: taskType, Columns: row.Whole().Columns, Episode: func() *env.Episode {
		return &env.Episode{Env: prompt{row, task}, Name: row.Where, Task: task, Seed: uint64(row.Row)}
	}}
}

type prompt struct {
	row  *data.Episode
	task string
}

func (p prompt) Reset(context.Context) (env.State, error) {
	turns := p.row.Messages()
	return env.State{
		Observation: turns[len(turns)-1].Content, Turns: turns, Task: p.task, Tools: p.row.Whole().Tools, TemplateKwargs: p.row.Kwargs,
	}, nil
}

func (prompt) Step(context.Context, string) (env.State, error) { return env.State{Done: true}, nil }

func (prompt) Close() error { return nil }
