// Package agent makes a language model an [env.Policy].
//
// Each episode has a dialogue, which renders its prompts as training did; a cache of keys and values, so that a turn
// costs only its new tokens; and a random generator, so that its draws don't depend on the others in its batch.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/model"
)

// Options say how an agent acts.
type Options struct {
	Decoding string         // free, constrained or rank
	Sampling model.Sampling // without Stop, which the renderer gives
	Guide    Guide
	Seed     uint64
	Batch    int  // about the most draws that [Agent.Propose] makes at once
	Stepwise bool // the prompts ask for the action to be marked
	Learning bool // keep each episode's [Trail]

	// FindTask looks for the task in an episode's first turns, where the environment states none. sure is false for a mere guess.
	FindTask func([]data.Message) (task string, sure bool)

	DecodingKey, LengthKey string // that set Decoding and Sampling.MaxTokens, for messages
}

// Agent is a model that acts. It is not safe for concurrent use.
type Agent struct {
	// Trails holds, if the agent is learning, how each episode was last played.
	Trails map[*env.Episode]*Trail

	model    Decoder
	renderer *render.Renderer
	options  Options
	threads  map[*env.Episode]*thread
}

// Trail is what an agent was shown in one episode, and what it drew.
type Trail struct {
	Dialogue  *render.Dialogue
	Responses []model.Response
}

// thread is what an agent keeps of an episode in play.
type thread struct {
	Trail
	tools     bool
	contrasts []string // the tasks that it is guided against
	said      []string // the responses in the dialogue
	cache     model.Cache
	random    *rand.Rand
}

// New returns an agent that holds nothing until it acts. With a nil model it can only [Agent.Check].
func New(m Decoder, renderer *render.Renderer, o Options) *Agent {
	o.Sampling.Stop = renderer.Stop()
	return (&Agent{renderer: renderer, options: o}).With(m)
}

// With returns an agent that acts as this one does, with another model.
func (a *Agent) With(m Decoder) *Agent {
	other := &Agent{model: m, renderer: a.renderer, options: a.options, threads: map[*env.Episode]*thread{}}
	if a.options.Learning {
		other.Trails = map[*env.Episode]*Trail{}
	}
	return other
}

// MaxTokens is the limit on a free response.
func (a *Agent) MaxTokens() int { return a.options.Sampling.MaxTokens }

// Check makes each episode's first prompt, so that one which can't be put to a model is found before any weights are loaded.
// It resets and closes those that have an Env, and needs no model.
func (a *Agent) Check(ctx context.Context, episodes []*env.Episode) (err error) {
	for _, e := range episodes {
		if e.Env != nil {
			e.State, err = e.Env.Reset(ctx)
			if err := errors.Join(err, e.Env.Close()); err != nil {
				return err
			}
			e.Task = cmp.Or(e.Task, e.State.Task)
		}
		_, err := a.request(e)
		if a.End(e); errors.Is(err, render.ErrTooLong) {
			return fmt.Errorf("%s: with %s %d: %w", e.Name, a.options.LengthKey, a.options.Sampling.MaxTokens, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", e.Name, err)
		} else if ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// Act implements [env.Policy]. An episode's steps need not be the ones that the agent chose.
// It resigns a game whose prompt no longer fits, or gets no answer from a [Remote], so that one such game does not cost all the others.
func (a *Agent) Act(ctx context.Context, episodes []*env.Episode) ([]env.Action, error) {
	proposals, err := a.Propose(ctx, episodes, 0)
	actions := make([]env.Action, len(proposals))
	for i, p := range proposals {
		actions[i] = p[0]
	}
	return actions, err
}

// Propose gives for each episode the action that Act would, and then the other commands among so many draws
// at temperature 1, likeliest first. The episode may go on with any of them.
func (a *Agent) Propose(ctx context.Context, episodes []*env.Episode, draws int) ([][]env.Action, error) {
	proposals := make([][]env.Action, len(episodes))
	var requests []model.Request
	var asked []int
	for i, e := range episodes {
		switch r, err := a.request(e); {
		case err == nil:
			requests, asked = append(requests, r), append(asked, i)
		case errors.Is(err, render.ErrTooLong):
			proposals[i] = []env.Action{{Resign: true}}
		default:
			return nil, fmt.Errorf("%s: step %d: %w", e.Name, len(e.Steps)+1, err)
		}
	}
	if len(requests) == 0 {
		return proposals, nil
	}
	own, err := decode(ctx, a.model, requests, a.options.Decoding, a.options.Sampling)
	if err != nil {
		return nil, err
	}
	drawn, err := a.draw(ctx, requests, draws)
	if err != nil {
		return nil, err
	}
	for k, i := range asked {
		t := a.threads[episodes[i]]
		if unanswered(own[k]) {
			proposals[i] = []env.Action{{Resign: true}}
			continue
		}
		for _, r := range append([]model.Response{own[k]}, slices.DeleteFunc(drawn[k], unanswered)...) {
			action, err := a.read(t, r)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(proposals[i], func(earlier env.Action) bool { return earlier.Command == action.Command }) {
				proposals[i] = append(proposals[i], action)
			}
		}
		t.Dialogue.Respond(own[k].IDs)
		t.said, t.Responses = append(t.said, proposals[i][0].Response), append(t.Responses, own[k])
	}
	return proposals, nil
}

func unanswered(r model.Response) bool { return len(r.IDs) == 0 }

// read finds the action in a response to the thread's latest prompt.
func (a *Agent) read(t *thread, r model.Response) (action env.Action, err error) {
	action.Tokens = r.IDs
	action.Response, action.Command = t.Dialogue.Read(r.IDs)
	action.CutOff = a.CutOff(r)
	action.Malformed = action.CutOff || action.Command == "" || a.options.Stepwise && !data.Marked(action.Response)
	if !t.tools {
		return action, nil
	}
	calls, prose, wellFormed := a.renderer.Calls(action.Response)
	if action.Malformed = action.Malformed || !wellFormed; calls == nil || action.Malformed {
		return action, nil
	}
	for _, call := range calls {
		action.Calls = append(action.Calls, env.Call(call))
	}
	command, err := json.Marshal(calls)
	action.Command, action.Said = string(command), prose
	return action, err
}

// CutOff reports whether a response ran into the limit on its length.
func (a *Agent) CutOff(r model.Response) bool {
	return !slices.Contains(a.options.Sampling.Stop, r.IDs[len(r.IDs)-1])
}

// End frees the episode's cache.
func (a *Agent) End(e *env.Episode) {
	t := a.threads[e]
	if t == nil {
		delete(a.Trails, e) // that of an earlier try
		return
	}
	if a.Trails != nil {
		a.Trails[e] = &t.Trail
	}
	t.cache.Free()
	delete(a.threads, e)
}

func (a *Agent) request(e *env.Episode) (r model.Request, err error) {
	t := a.threads[e]
	if t == nil {
		t = &thread{random: rand.New(rand.NewPCG(a.options.Seed, e.Seed))}
		a.threads[e] = t
	}
	if err := a.catchUp(t, e); err != nil {
		return r, err
	}
	r = model.Request{Cache: &t.cache, Rand: t.random}
	r.Prompt, err = t.Dialogue.Show(turns(e.State), e.State.Admissible)
	if r.Bias = t.Dialogue.Bias(); err != nil {
		return r, err
	}
	if r.Guidance, err = a.options.Guide.At(t.Dialogue, r.Prompt, t.contrasts); err != nil || a.options.Decoding == "free" {
		return r, err
	}
	if len(e.State.Admissible) == 0 {
		return r, fmt.Errorf("there is no admissible command to choose from; set %s=free", a.options.DecodingKey)
	}
	r.Choices, err = a.renderer.Responses(e.State.Admissible)
	return r, err
}

func turns(s env.State) []data.Message {
	if s.Turns != nil {
		return s.Turns
	}
	return []data.Message{{Role: "user", Content: s.Observation}}
}

// catchUp brings the dialogue to the episode's last step. If the agent's last response was not the one taken,
// the dialogue starts again; the cache still serves the prefix that is the same.
func (a *Agent) catchUp(t *thread, e *env.Episode) error {
	if n := len(t.said); n == 0 || n > len(e.Steps) || t.said[n-1] != e.Steps[n-1].Response {
		if err := a.begin(t, e); err != nil {
			return err
		}
	}
	for _, step := range e.Steps[len(t.said):] {
		if _, err := t.Dialogue.Show(turns(step.State), step.Admissible); err != nil {
			return err
		}
		if step.Tokens == nil {
			responses, err := a.renderer.Responses([]string{step.Command})
			if err != nil {
				return err
			}
			step.Tokens = responses[0]
		}
		t.Dialogue.Respond(step.Tokens)
		t.said = append(t.said, step.Response)
	}
	return nil
}

// task is the episode's own or, if it has none, the one in its first turns. That becomes its own, unless it is a mere guess.
func (a *Agent) task(e *env.Episode) string {
	if e.Task != "" || a.options.FindTask == nil {
		return e.Task
	}
	task, sure := a.options.FindTask(turns(e.First()))
	if sure {
		e.Task = task
	}
	return task
}

// begin starts a thread's dialogue.
func (a *Agent) begin(t *thread, e *env.Episode) error {
	first, task := e.First(), a.task(e)
	dialogue := a.renderer.WithKwargs(first.TemplateKwargs).Begin(task, a.options.Sampling.MaxTokens)
	t.Trail, t.said, t.tools = Trail{Dialogue: dialogue}, nil, first.Tools != nil
	t.contrasts = a.options.Guide.Contrasts(task, t.tools)
	return t.Dialogue.Offer(first.Tools)
}
