// Package serve lets people and programs talk to a model, prompted as it was in training.
//
// A reply goes through three layers:
//
//  1. server.go and request.go speak OpenAI's chat completions, and refuse what can't be honoured. heed chat skips this layer.
//  2. The [Engine] makes a conversation into a prompt, and reply.go makes the tokens that come back into text and tool calls.
//  3. batch.go runs the model, a token of every open reply in each pass, and caches.go finds each prompt the keys and values
//     of an earlier one that began the same way.
//
// Nothing is remembered of a conversation but those keys and values, so a reply depends only on its request.
package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
)

// A Decoder is the part of a [model.Model] that writes.
type Decoder interface {
	Sample(context.Context, []model.Request, model.Sampling) ([]model.Response, error)
}

// Options say how an engine prompts and runs its model.
type Options struct {
	Renderer *render.Renderer // with no limit on length, or it would drop the oldest turns without a word
	Finder   data.TaskFinder
	Context  int         // the most tokens in a prompt and its reply
	Batch    int         // the most replies that are written at once, and the most caches that are kept
	Drawing  Drawing     // for a request that doesn't say
	Guide    agent.Guide // its strength too is for a request that doesn't say
}

// Drawing says how tokens are drawn; see [model.Sampling].
type Drawing struct {
	Temperature, TopP float64
	TopK              int
}

// A Request is a conversation to answer.
type Request struct {
	Messages []data.Message
	Tools    json.RawMessage // a list of schemas, or nil
	Kwargs   map[string]any  // variables for the chat template

	Drawing
	Guidance  *configs.Guidance // nil is the engine's
	Seed      *int64            // nil draws one
	MaxTokens int               // 0 is as many as the context has room for
	Stop      []string          // the reply ends before the first of these
}

// ErrTooLong marks a conversation that leaves no room for a reply.
var ErrTooLong = errors.New("the conversation is too long")

// An Engine answers conversations. It is safe for concurrent use.
type Engine struct {
	Options
	waiting chan *generation // unbuffered: those who wait to send are the queue
}

// New returns an engine that can already [Engine.Prepare] a reply, and so check a request before any weights are loaded.
func New(o Options) *Engine { return &Engine{o, make(chan *generation)} }

// Prepare makes a request's prompt. Any error is the request's fault.
func (e *Engine) Prepare(r Request) (*Reply, error) {
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role == "assistant" {
		return nil, errors.New("there is nothing to answer: the messages must end with a user's turn or a tool's result")
	}
	renderer := e.Renderer.WithKwargs(r.Kwargs)
	task, _ := data.TaskIn(r.Messages, e.Finder) // of the user's requests, the latest
	dialogue := renderer.Begin(task, 0)
	if err := dialogue.Offer(r.Tools); err != nil {
		return nil, err
	}
	prompt, err := dialogue.Show(r.Messages, nil)
	if err != nil {
		return nil, err
	}
	room := e.Context - len(prompt)
	if room < 1 {
		return nil, fmt.Errorf("%w: it has %d tokens, and the limit, with the reply, is %d", ErrTooLong, len(prompt), e.Context)
	}
	guide := e.Guide
	if r.Guidance != nil {
		guide.Strength, guide.Margin = r.Guidance.Strength, r.Guidance.Margin
	}
	if guide.Strength > 0 && !guide.Possible() {
		return nil, errors.New("guidance needs the training tasks, and this model keeps none: serve a checkpoint or an export made with " +
			"--keep-tasks, or start the server with eval.contrasts")
	}
	guidance, err := guide.At(dialogue, prompt, guide.Contrasts(task, r.Tools != nil))
	if err != nil {
		return nil, err
	}
	if r.MaxTokens > 0 {
		room = min(room, r.MaxTokens)
	}
	seed := rand.Uint64()
	if r.Seed != nil {
		seed = uint64(*r.Seed)
	}
	g := &generation{
		text: text{ids: prompt, bias: dialogue.Bias()}, guidance: guidance, drawing: r.Drawing,
		random: rand.New(rand.NewPCG(seed, 0)), left: room, ends: renderer.Stop(), tokens: make(chan int32, room),
	}
	return &Reply{engine: e, request: r, renderer: renderer, dialogue: dialogue, generation: g, promptTokens: len(prompt)}, nil
}
