package serve

import (
	"context"
	"slices"
	"strings"

	"github.com/heed/heed/data/render"
)

// A Reply is a prompt whose answer is yet to be written.
type Reply struct {
	engine       *Engine
	request      Request
	renderer     *render.Renderer
	dialogue     *render.Dialogue
	generation   *generation
	promptTokens int
}

// A Result is a whole reply.
type Result struct {
	Text   string        // without the calls; a malformed call stays in it, and then there are none
	Calls  []render.Call // only if tools were offered
	CutOff bool          // it ran into the limit on its length

	PromptTokens, CachedTokens, Tokens int // the second are among the first; the last count the token that ended the turn
}

// Room is how many tokens the context has left for the reply.
func (r *Reply) Room() int { return r.engine.Context - r.promptTokens }

// Write waits for a place in the batch and writes the reply, once. It hands show each piece of [Result.Text] as soon as that is sure.
// The place is given up as soon as ctx ends or show fails.
func (r *Reply) Write(ctx context.Context, show func(piece string) error) (Result, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	g := r.generation
	g.ctx = ctx
	select {
	case r.engine.waiting <- g:
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}

	var ids []int32
	var text, shown string
	showUpTo := func(sure string) error {
		piece, follows := strings.CutPrefix(sure, shown)
		if !follows || piece == "" {
			return nil
		}
		shown = sure
		return show(piece)
	}
	stopped := false
	for !stopped {
		id, open := <-g.tokens
		if !open && g.err != nil {
			return Result{}, g.err
		} else if !open {
			break
		}
		ids = append(ids, id)
		text, _ = r.dialogue.Read(ids)
		if text, stopped = cutAt(text, r.request.Stop); !stopped {
			if err := showUpTo(r.settled(text)); err != nil {
				return Result{}, err
			}
		}
	}
	result := Result{
		Text: text, CutOff: !stopped && !slices.Contains(g.ends, ids[len(ids)-1]),
		PromptTokens: r.promptTokens, CachedTokens: g.cached, Tokens: len(ids),
	}
	switch {
	case r.request.Tools == nil:
	case result.CutOff: // half of a plan is not carried out
		result.Text = strings.TrimSpace(text)
	default:
		result.Calls, result.Text, _ = r.renderer.Calls(text)
	}
	return result, showUpTo(result.Text)
}

// settled is the start of an unfinished reply that later tokens can't take back. They may complete a character, a stop string or a call.
func (r *Reply) settled(text string) string {
	text = beforeAny(strings.TrimRight(text, "\ufffd"), r.request.Stop)
	if r.request.Tools == nil {
		return text
	}
	return strings.TrimSpace(beforeAny(text, r.renderer.CallOpenings()))
}

// cutAt ends text before the earliest of the marks.
func cutAt(text string, marks []string) (before string, found bool) {
	end := len(text)
	for _, mark := range marks {
		if i := strings.Index(text, mark); i >= 0 {
			end, found = min(end, i), true
		}
	}
	return text[:end], found
}

// beforeAny is [cutAt], which also leaves out an ending that may grow into a mark.
func beforeAny(text string, marks []string) string {
	before, _ := cutAt(text, marks)
	for _, mark := range marks {
		for i := max(0, len(text)-len(mark)+1); i < len(before); i++ {
			if strings.HasPrefix(mark, text[i:]) {
				before = before[:i]
			}
		}
	}
	return before
}
