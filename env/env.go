// Package env says what heed needs of a text environment: it is reset, it takes
// one command at a time, and it answers each with a [State].
//
// Step limits and prompts belong to whoever plays, so that one environment serves
// a person at a terminal, an evaluation and a recorder of episodes alike.
// [Play] runs many episodes at once against a [Policy].
package env

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/heed/heed/data"
)

// The kinds of error that [Play] tells apart.
var (
	// ErrDown marks an error after which no episode can be played, such as that of a server that stays dead.
	ErrDown = errors.New("the environment is down")
	// ErrLost marks an error that costs one episode, which may be started again.
	ErrLost = errors.New("the episode was lost")
	// ErrBusy marks an episode that can't be started now, and may be later.
	ErrBusy = errors.New("the environment is busy")
)

// State is what an agent is told after a reset or a command.
type State struct {
	Observation string
	Admissible  []string // the commands that would do something now; read-only
	Reward      float64  // of the last command; an episode's return is their sum
	Won         bool     // the task is fulfilled
	Done        bool     // the episode is over, won or not
	Refused     bool     // the last command was not well formed, and nothing was done; [Play] marks its step Malformed

	// Turns, unless it is nil, is what a model is shown in place of one user turn with Observation:
	// a system prompt before it, a whole prompt, or the results of tool calls.
	Turns []Message

	// These are read after a reset.
	Task     string          // the text that heed swaps and measures attention on; "" if the environment does not say
	TaskType string          // its kind, or ""
	Tools    json.RawMessage // a list of function schemas, as chat templates take them; nil if there are none. See [ParseCalls]
	// TemplateKwargs are variables for the chat template, such as enable_thinking, that override the job's.
	TemplateKwargs map[string]any
}

// Env plays one episode at a time. It is not safe for concurrent use.
type Env interface {
	// Reset starts an episode.
	Reset(ctx context.Context) (State, error)
	// Step carries out a command. A command that the environment does not accept
	// is answered with an observation; an error means that the environment failed.
	Step(ctx context.Context, command string) (State, error)
	// Close releases what the environment holds.
	Close() error
}

// Remote is an [Env] outside the process, which may have room for only so many episodes at a time.
// Its Reset waits for room, and fails with [ErrDown] if none comes. Different Remotes can be used concurrently.
type Remote interface {
	Env
	// TryReset is Reset, but fails with [ErrBusy] where that would wait.
	TryReset(ctx context.Context) (State, error)
}

// Message is a turn of a conversation. It has a Role, a Content and, in Extra, a JSON object of any other fields,
// such as tool_calls.
type Message = data.Message
