package serve

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/internal/model"
)

// passTokens is the most tokens of prompts that one pass reads. A long prompt takes several passes,
// so the other replies go on meanwhile, and its client can leave.
const passTokens = 512

// A generation is a reply as the batch sees it.
type generation struct {
	ctx      context.Context // ends when nobody wants the reply any more
	text                     // the prompt, and then what has been written
	guidance model.Guidance  // whose contrasts grow with the text
	drawing  Drawing
	random   *rand.Rand
	left     int     // tokens that it may still write
	ends     []int32 // the tokens that end a turn

	tokens chan int32 // with room for them all, so that a slow reader holds nobody up; closed at the end
	cached int        // tokens of the prompt that an earlier reply had read; set before the first token is sent
	err    error      // set before tokens is closed
}

// A batch is the replies that are being written. One goroutine has it, and the model.
type batch struct {
	decoder Decoder
	open    []*generation
	caches  caches
}

// Start has the decoder write the engine's replies, until the function that it returns is called.
// That returns once the decoder is out of use. A [Reply.Write] that comes later waits for its own context to end.
func (e *Engine) Start(decoder Decoder) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		b := &batch{decoder: decoder, caches: caches{limit: e.Batch}}
		defer b.caches.free()
		for ctx.Err() == nil {
			b.admit(ctx, e.waiting, e.Batch)
			b.step(ctx)
		}
		for len(b.open) > 0 {
			b.finish(b.open[0], ctx.Err())
		}
	}()
	return func() { cancel(); <-done }
}

// admit drops the replies whose readers have left, and fills the free places. It waits if there is nothing else to do.
func (b *batch) admit(ctx context.Context, waiting <-chan *generation, places int) {
	for _, g := range slices.Clone(b.open) {
		if err := g.ctx.Err(); err != nil {
			b.finish(g, err)
		}
	}
	if len(b.open) == 0 {
		select {
		case g := <-waiting:
			b.open = append(b.open, g)
		case <-ctx.Done():
		}
	}
	for len(b.open) < places {
		select {
		case g := <-waiting:
			b.open = append(b.open, g)
		default:
			return
		}
	}
}

// step writes a token of each reply whose prompt has been read, and reads on in the others' prompts, oldest first.
// Replies that are drawn alike share a pass.
func (b *batch) step(ctx context.Context) {
	passes, room := map[Drawing][]*generation{}, passTokens
	for _, g := range b.open {
		if g.cache == nil && room > 0 { // no earlier, so that it can share what those before it have read
			b.caches.lend(&g.text)
			g.cached = g.read
		}
		if unread := len(g.ids) - g.read; g.cache != nil && unread == 1 {
			g.read++
		} else if n := min(unread, room); n > 0 {
			g.read, room = g.read+n, room-n
		} else {
			continue
		}
		passes[g.drawing] = append(passes[g.drawing], g)
	}
	for drawing, members := range passes {
		responses, err := b.pass(ctx, members, drawing)
		for i, g := range members {
			if err != nil {
				g.cache.Free() // it may be half written
				b.finish(g, cmp.Or(ctx.Err(), err))
			} else if g.read == len(g.ids) {
				b.write(g, responses[i].IDs[0])
			}
		}
	}
}

// pass draws a token after what each member has read.
func (b *batch) pass(ctx context.Context, members []*generation, d Drawing) (_ []model.Response, err error) {
	defer func() {
		if cause := recover(); cause != nil { // a fault costs these replies, and not the server
			err = fmt.Errorf("internal error, please report it: %v", cause)
		}
	}()
	requests := make([]model.Request, len(members))
	for i, g := range members {
		requests[i] = model.Request{Cache: g.cache, Prompt: g.ids[:g.read], Bias: g.bias, Rand: g.random, Guidance: g.guidance}
		if g.read < len(g.ids) { // this token is thrown away, and must not use up a draw of the reply's
			requests[i].Rand, requests[i].Guidance = rand.New(rand.NewPCG(0, 0)), model.Guidance{}
		}
	}
	return b.decoder.Sample(ctx, requests, model.Sampling{Temperature: d.Temperature, TopK: d.TopK, TopP: d.TopP, MaxTokens: 1})
}

func (b *batch) write(g *generation, token int32) {
	g.ids, g.left = append(g.ids, token), g.left-1
	for i, c := range g.guidance.Contrasts {
		g.guidance.Contrasts[i].Prompt = append(c.Prompt, token)
	}
	g.tokens <- token
	if g.left == 0 || slices.Contains(g.ends, token) {
		b.finish(g, nil)
	}
}

func (b *batch) finish(g *generation, err error) {
	b.open = slices.DeleteFunc(b.open, func(other *generation) bool { return other == g })
	b.caches.takeBack(g.cache)
	g.err = err
	close(g.tokens)
}
