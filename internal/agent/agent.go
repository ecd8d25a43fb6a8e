// Package agent makes a language model an [env.Policy].
//
// Each episode has a dialogue, which renders its prompts as training did; a cache of keys and values, so that a turn
// costs only its new tokens; and a random generator, so that its draws don't depend on the others in its batch.
package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/model"
)

// Agent is a model that acts as a job's eval section says. It is not safe for concurrent use.
type Agent struct {
	renderer *data.Renderer
	decode   func(context.Context, []model.Request, model.Sampling) ([][]int32, error)
	sampling model.Sampling
	free     bool // it may say anything, rather than an admissible command
	seed     uint64
	threads  map[*env.Episode]*thread
}

// thread is what an agent keeps of one episode.
type thread struct {
	dialogue *data.Dialogue
	said     []string // the responses in the dialogue
	cache    model.Cache
	random   *rand.Rand
}

// New returns an agent that holds nothing until it acts.
func New(m *model.Model, renderer *data.Renderer, job *configs.Job) *Agent {
	e := job.Eval
	a := &Agent{
		renderer: renderer,
		decode:   m.Generate,
		sampling: model.Sampling{Temperature: e.Temperature, TopK: e.TopK, TopP: e.TopP, MaxTokens: e.MaxCompletionLength, Stop: renderer.Stop()},
		free:     e.Decoding == "free",
		seed:     uint64(job.Seed),
		threads:  map[*env.Episode]*thread{},
	}
	if e.Decoding == "rank" {
		a.decode = m.Rank
	}
	return a
}

// Way names a way of acting, as it stands beside a result.
func Way(decoding string, temperature float64) string {
	if temperature > 0 {
		return fmt.Sprintf("%s at T=%g", decoding, temperature)
	}
	return decoding
}

// Check makes each episode's first prompt, so that one which can't be put to a model is found before any weights are loaded.
// It resets those that have an Env.
func Check(ctx context.Context, renderer *data.Renderer, job *configs.Job, episodes []*env.Episode) (err error) {
	a := New(nil, renderer, job)
	for _, e := range episodes {
		if e.Env != nil {
			if e.State, err = e.Env.Reset(ctx); err != nil {
				return err
			}
		}
		_, err := a.request(e)
		if a.End(e); err != nil {
			return fmt.Errorf("%s: with eval.max_completion_length %d: %w", e.Name, job.Eval.MaxCompletionLength, err)
		}
	}
	return ctx.Err()
}

// Act implements [env.Policy]. An episode's steps need not be the ones that the agent chose.
// It resigns a game whose prompt no longer fits, so that one such game does not cost all the others.
func (a *Agent) Act(ctx context.Context, episodes []*env.Episode) ([]env.Action, error) {
	actions := make([]env.Action, len(episodes))
	var requests []model.Request
	for i, e := range episodes {
		r, err := a.request(e)
		if actions[i].Resign = errors.Is(err, data.ErrTooLong); err == nil {
			requests = append(requests, r)
		} else if !actions[i].Resign {
			return nil, fmt.Errorf("%s: step %d: %w", e.Name, len(e.Steps)+1, err)
		}
	}
	if len(requests) == 0 {
		return actions, nil
	}
	responses, err := a.decode(ctx, requests, a.sampling)
	if err != nil {
		return nil, err
	}
	for i, e := range episodes {
		if t := a.threads[e]; !actions[i].Resign {
			actions[i].Response, actions[i].Command = t.dialogue.Respond(responses[0])
			t.said, responses = append(t.said, actions[i].Response), responses[1:]
		}
	}
	return actions, nil
}

// End frees the episode's cache.
func (a *Agent) End(e *env.Episode) {
	if t := a.threads[e]; t != nil {
		t.cache.Free()
		delete(a.threads, e)
	}
}

func (a *Agent) request(e *env.Episode) (r model.Request, err error) {
	t := a.threads[e]
	if t == nil {
		t = &thread{random: rand.New(rand.NewPCG(a.seed, e.Seed))}
		a.threads[e] = t
	}
	if err := a.catchUp(t, e); err != nil {
		return r, err
	}
	r = model.Request{Cache: &t.cache, Rand: t.random}
	if r.Prompt, err = t.dialogue.Observe(e.State.Observation, e.State.Admissible); err != nil || a.free {
		return r, err
	}
	if len(e.State.Admissible) == 0 {
		return r, errors.New("there is no admissible command to choose from; set eval.decoding=free")
	}
	r.Choices, err = a.renderer.Responses(e.State.Admissible)
	return r, err
}

// catchUp brings the dialogue to the episode's last step. If the agent's last response was not the one taken,
// the dialogue starts again; the cache still serves the prefix that is the same.
func (a *Agent) catchUp(t *thread, e *env.Episode) error {
	if n := len(t.said); n == 0 || n > len(e.Steps) || t.said[n-1] != e.Steps[n-1].Response {
		t.dialogue, t.said = a.renderer.Begin(e.Task, a.sampling.MaxTokens), nil
	}
	for _, step := range e.Steps[len(t.said):] {
		if _, err := t.dialogue.Observe(step.Observation, step.Admissible); err != nil {
			return err
		}
		responses, err := a.renderer.Responses([]string{step.Command})
		if err != nil {
			return err
		}
		t.dialogue.Respond(responses[0])
		t.said = append(t.said, step.Response)
	}
	return nil
}
