package render

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
)

// Options says how episodes become sequences.
type Options struct {
	TemplateKwargs       map[string]any // variables for the chat template; a row's own take precedence
	MaxLength            int            // tokens in a sequence; 0 is no limit
	MaxObservationLength int            // tokens in an observation, besides the task; 0 shortens only where a step would not fit
	Stepwise             *Stepwise      // nil is the conversation format
	TaskBoost            float32        // added to the attention logits of the task's tokens
}

// Renderer applies a model's chat template and tokenizer to episodes. It is safe for concurrent use.
type Renderer struct {
	tok     *tokenizer.Tokenizer
	options Options
	frame   func() (frame, error)

	shapes   memo[shapeKey, string] // rendered drafts
	phrases  memo[segment, tokens]  // short segments, which episodes have in common
	commands memo[string, []int32]  // tokenised as responses
}

type shapeKey struct {
	shape  [sha256.Size]byte
	prompt bool
}

// New returns a renderer for one model.
func New(tok *tokenizer.Tokenizer, options Options) *Renderer {
	r := &Renderer{tok: tok, options: options}
	r.frame = sync.OnceValues(r.findFrame)
	return r
}

// WithKwargs returns a renderer in which those variables of the chat template override the options'.
func (r *Renderer) WithKwargs(kwargs map[string]any) *Renderer {
	if len(kwargs) == 0 {
		return r
	}
	options := r.options
	options.TemplateKwargs = r.kwargs(&data.Episode{Kwargs: kwargs})
	return New(r.tok, options)
}

func (r *Renderer) kwargs(e *data.Episode) map[string]any {
	kwargs := map[string]any{}
	maps.Copy(kwargs, r.options.TemplateKwargs)
	maps.Copy(kwargs, e.Kwargs)
	return kwargs
}

// apply runs the template on the draft's first n messages, with the generation prompt if asked.
func (r *Renderer) apply(d *draft, n int, prompt bool) (string, error) {
	key := shapeKey{d.shapes[n], prompt}
	if text, ok := r.shapes.get(key); ok {
		return text, nil
	}
	chat := d.chat
	chat.Messages, chat.AddGenerationPrompt = chat.Messages[:n], prompt
	text, err := r.tok.Render(chat)
	if err == nil && !d.inline {
		r.shapes.put(key, text, len(text))
	}
	return text, err
}

// faithfulDraft returns a draft that, rendered and filled in, is exactly what the template makes of the
// real turns, and that rendering before and after it is filled in.
func (r *Renderer) faithfulDraft(e *data.Episode, passages []passage, prompt bool) (*draft, string, *page, error) {
	chat := tokenizer.Chat{Tools: e.Tools, Kwargs: r.kwargs(e), AddGenerationPrompt: prompt}
	if f, _ := r.frame(); f.demands.links {
		passages = linked(passages)
	}
	for _, p := range passages {
		chat.Messages = append(chat.Messages, p.message())
	}
	want, err := r.tok.Render(chat)
	if err != nil {
		return nil, "", nil, err
	}
	for marking := range bareNumbers + 1 {
		d := r.newDraft(e, passages, marking)
		if rendered, err := r.apply(d, len(passages), prompt); err == nil {
			var got page
			if d.fill(&got, rendered); got.text.String() == want {
				return d, rendered, &got, nil
			}
		}
	}
	return nil, "", nil, errors.New("the chat template rewrites this row's text in a way that heed cannot follow, " +
		"so its tokens cannot be tagged")
}

// A branch is the steps that share a page, because the template only appended between them.
type branch struct {
	page
	rendered  string // the page as the template wrote it, with marks
	responses []response
}

// A response is a step's place on its page.
type response struct {
	turn int
	data.Extent
	promptEnd int // its start, or the end of its prefill
	masked    []data.Extent
}

// A rendering is a window as text.
type rendering struct {
	pieces   []piece
	branches []*branch
	first    int // the turn from which responses are trained
}

// render lays out a window of the episode, with swap in place of its task unless that is empty.
func (r *Renderer) render(e *data.Episode, w window, swap string) (*rendering, error) {
	passages := r.passages(e, w, swap)
	d, whole, filled, err := r.faithfulDraft(e, passages, false)
	if err != nil {
		return nil, err
	}
	out := &rendering{pieces: d.pieces, first: w.first}
	var b *branch
	// A template that drops text, such as earlier reasoning, writes the past otherwise than it did at the time.
	appends, previous := len(filled.placed) >= len(d.pieces), 0
	for n, p := range passages {
		if p.turn < w.first || !e.Turns[p.turn].Trained {
			continue
		}
		var prompt, answered string
		var quick bool
		if n > longChat && b != nil && appends {
			prompt, answered, quick = r.appended(d, previous, n, whole, len(b.rendered))
		}
		if !quick {
			if prompt, answered, err = r.step(d, n); err != nil {
				return nil, fmt.Errorf("messages[%d]: %w", p.turn, err)
			}
			appends = appends && strings.HasPrefix(whole, answered)
		}
		if b == nil || !strings.HasPrefix(prompt, b.rendered) {
			b = &branch{}
			out.branches = append(out.branches, b)
		}
		d.fill(&b.page, prompt[len(b.rendered):])
		start, first := b.text.Len(), len(b.placed)
		d.fill(&b.page, answered[len(prompt):])
		b.rendered, previous = answered, n
		at := response{turn: p.turn, Extent: data.Extent{Start: start, End: b.text.Len()}, promptEnd: start}
		if len(p.masked) > 0 {
			r.placeMasks(&at, p, b.text.String(), b.placed[first:], e.Paired && p.turn == e.Steps()[0])
		}
		b.responses = append(b.responses, at)
	}
	// Turns after the last response teach nothing. They stay so that the ids are those of the whole conversation.
	if rest, ok := strings.CutPrefix(whole, b.rendered); ok {
		d.fill(&b.page, rest)
	}
	return out, nil
}

// passages are the turns that a window shows.
func (r *Renderer) passages(e *data.Episode, w window, swap string) []passage {
	if r.options.Stepwise != nil {
		return r.options.Stepwise.passages(e, w, swap)
	}
	passages, pinned := make([]passage, 0, w.to-w.from), pinned(e)
	for i := range w.to {
		if i >= w.from || slices.Contains(pinned, i) {
			passages = append(passages, passageOf(e, i, w.cuts[i], swap))
		}
	}
	return passages
}

func passageOf(e *data.Episode, i int, cuts []data.Extent, swap string) passage {
	t, base := &e.Turns[i], data.ObservationLabel
	if t.IsResponse() {
		base = data.ResponseLabel
	} else if t.IsSystem() || i == e.Briefing() {
		base = data.StyleLabel
	}
	return passage{i, t.Role, t.Extra, base, parts(e, t, base, cuts, nil, swap), t.Masked}
}

// omissions looks for text that the template left out of the rendering. A missing prompt
// turn or tool call is an error. Part of a response, such as its reasoning, is only reported.
func (r *rendering) omissions(e *data.Episode) (inResponse bool, err error) {
	seen := make(map[*piece]bool, len(r.pieces))
	shown := map[int]bool{}
	for _, b := range r.branches {
		for _, p := range b.placed {
			if seen[p.piece] = true; p.turn >= 0 {
				shown[p.turn] = true
			}
		}
	}
	prompts := len(e.Prompts())
	for i := range r.pieces {
		p := &r.pieces[i]
		if seen[p] || p.turn < 0 {
			continue
		}
		switch t := &e.Turns[p.turn]; {
		case t.IsResponse() && p.turn < r.first: // it is trained in another window
		case p.call && t.Trained:
			return false, fmt.Errorf("messages[%d]: the model's chat template does not write `tool_calls`, "+
				"so the call would not be trained; "+
				addTools, p.turn)
		case !t.IsResponse() && !shown[p.turn] && p.turn < prompts:
			return false, fmt.Errorf("messages[%d]: the model's chat template leaves out this %s turn; "+
				"give it a role that the template knows", p.turn, t.Role)
		case t.Trained:
			inResponse = true
		}
	}
	return inResponse, nil
}
