package openenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
)

// This file deals with actions that the server's validation refuses. They are the model's own mistakes,
// so leaving their episodes out would hide them from its score.

// invalid returns why the server's validation turned down what the model wrote, if that is what err says.
// A server that builds a bad observation answers with the same code.
func invalid(err error, sent object, calls string) string {
	refused, ok := errors.AsType[*refusal](err)
	if !ok || refused.Code != "VALIDATION_ERROR" || len(refused.Errors) == 0 {
		return ""
	}
	e := refused.Errors[0]
	if len(e.Loc) == 0 { // a validator of the whole action
		if sameJSON(e.Input, files.JSON(sent)) {
			return e.Msg
		}
		return ""
	}
	field := fmt.Sprint(e.Loc[0])
	if value := sent[field]; value != nil && (field == calls || len(e.Loc) > 1 || sameJSON(e.Input, value)) {
		return e.Msg
	}
	return ""
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && slices.Equal(files.JSON(x), files.JSON(y))
}

// validatorRaised reports whether err is how OpenEnv 0.10 answers when a pydantic validator raises. Its report of the
// validation error holds the exception, which it fails to write as JSON. It sends that failure instead, and closes the session.
func validatorRaised(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Code == "SESSION_ERROR" && strings.Contains(refused.Message, "Unable to serialize unknown type: <class")
}

func (r *remote) refused(why string) env.State {
	return env.State{Observation: "Invalid action: " + why, Admissible: r.admissible, Refused: true}
}

// An exchange is an action that the server took, and the text that it showed. That of a reset has no action.
type exchange struct {
	action object
	shown  string
}

// refusedAndClosed is the state after an action that cost the episode its session. The episode goes on in a new one.
// If that does not come to the same state, it ends here, and is scored as it stands.
func (r *remote) refusedAndClosed(ctx context.Context) (env.State, error) {
	state := r.refused("the environment does not accept it.")
	if !r.rejoin(ctx) {
		if err := ctx.Err(); err != nil {
			return state, err
		}
		r.drop()
		state.Done = true
	}
	return state, nil
}

// rejoin plays the episode so far in a new session, and reports whether that showed the same. It keeps its place in the pool.
func (r *remote) rejoin(ctx context.Context) bool {
	r.socket.close() // which waits for the server to free the session
	fresh, err := r.client.dial(ctx)
	if err != nil {
		return false
	}
	r.socket = fresh
	past := r.history
	state, err := r.begin(ctx)
	if err != nil || state.Observation != past[0].shown {
		return false
	}
	for _, step := range past[1:] {
		a, err := r.socket.ask(ctx, "step", step.action)
		if err != nil || a.done || r.observe(a).Observation != step.shown {
			return false
		}
	}
	r.history = past
	return true
}
