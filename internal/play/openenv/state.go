package openenv

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
)

// observe reads what every answer has.
func (r *remote) observe(a *answer) env.State {
	d := r.client.dialect
	s := env.State{Admissible: a.list(d.Admissible), Reward: a.reward, Done: a.done}
	if d.observation.Properties[d.Observation].is("string") {
		s.Observation = a.text(d.Observation)
	} else {
		s.Observation = shown(a.observation.get(d.Observation))
	}
	if a.read(d.Won, &s.Won, "true or false") {
		r.wonBy = s.Won
	} else {
		r.wonBy = a.reward > 0
		s.Won = r.wonBy && a.done
	}
	if r.game.Expert {
		r.expert = a.expert(d.Expert, r.tools)
	}
	r.admissible = s.Admissible
	return s
}

// opening makes the first state, from the answer to the reset and the one that lists the tools.
func (r *remote) opening(a, offer *answer) (env.State, error) {
	d := r.client.dialect
	var tools json.RawMessage
	if d.mcp || d.Calls != "" {
		tools = offer.tools(d.Tools)
	}
	if r.tools = tools != nil; !r.tools && d.Action == "" {
		a.fault("the server takes only tool calls, but lists no tools in %s: it sent %s", d.Tools, listed(offer.observation.names()))
	} else if !r.tools && a.tools(d.Tools) != nil {
		a.fault("the server lists tools, but its action has no field for calls: it has %s; see openenv.calls_field",
			listed(d.action.fields()))
	}
	s := r.observe(a)
	s.Tools, s.TaskType = tools, shown(a.observation.get(d.TaskType))
	s.Task = strings.TrimSpace(cmp.Or(shown(a.observation.get(d.Task)), r.game.Task))
	system := a.text(d.System)
	if s.Observation == "" || !strings.Contains(system+"\n"+s.Observation, strings.TrimSuffix(s.Task, ".")) {
		s.Observation = strings.TrimSpace(s.Task + "\n\n" + s.Observation)
	}
	if s.Observation == "" && system == "" && !s.Done {
		a.fault("the reset gives the model nothing to read in %s or %s: it has %s; see openenv.observation_field", d.Observation, d.Task,
			listed(a.observation.names()))
	}
	if system != "" {
		s.Turns = []data.Message{{Role: "system", Content: system}, {Role: "user", Content: s.Observation}}
	}
	r.history = []exchange{{shown: s.Observation}}
	return s, cmp.Or(a.err, offer.err)
}

// send takes a step with a command, or with calls unless they are nil.
func (r *remote) send(ctx context.Context, command string, calls []env.Call) (env.State, error) {
	d := r.client.dialect
	data := object{}
	if d.action.requires(d.Action) {
		data[d.Action] = files.JSON("")
	}
	if d.action.requires(d.Calls) {
		data[d.Calls] = files.JSON([]env.Call{})
	}
	switch {
	case calls != nil:
		data[d.Calls] = files.JSON(calls)
	case !d.action.Properties[d.Action].is("string") && json.Valid([]byte(command)):
		data[d.Action] = json.RawMessage(command)
	default:
		data[d.Action] = files.JSON(command)
	}
	a, err := r.socket.ask(ctx, "step", data)
	if why := invalid(err, data, d.Calls); why != "" {
		return r.refused(why), nil
	} else if validatorRaised(err) {
		return r.refusedAndClosed(ctx)
	} else if err != nil {
		return env.State{}, err
	}
	s := r.observe(a)
	r.history = append(r.history, exchange{data, s.Observation})
	var results []string
	if calls != nil {
		results = a.list(d.Results)
	}
	// An episode may end before all the calls are made, and one text may answer them all.
	if len(results) != len(calls) && (len(results) > len(calls) || !s.Done && (results != nil || s.Observation == "")) {
		a.fault("the observation's %s has %d results for %d calls", d.Results, len(results), len(calls))
	}
	if calls == nil && !s.Done && a.observation.get(d.Observation) == nil && !d.observation.Properties[d.Observation].is("null") {
		a.fault("the observation has no %s: it has %s", d.Observation, listed(a.observation.names()))
	}
	return withResults(s, results, calls), a.err
}

// withResults shows the results of calls as tool turns, and then any text as a user turn. Text alone is the result.
func withResults(s env.State, results []string, calls []env.Call) env.State {
	if calls == nil {
		return s
	}
	text := s.Observation
	if results == nil && text != "" {
		results, text = []string{text}, ""
	}
	for _, result := range results {
		s.Turns = append(s.Turns, data.Message{Role: "tool", Content: result})
	}
	if text != "" {
		s.Turns, results = append(s.Turns, data.Message{Role: "user", Content: text}), append(results, text)
	}
	s.Observation = strings.Join(results, "\n")
	return s
}
