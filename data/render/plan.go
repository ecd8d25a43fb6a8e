package render

import "github.com/heed/heed/data"

// Plan is how an episode is cut to fit. It holds no tokens, so a whole data set's plans fit in memory.
type Plan struct {
	Windows   int // stretches of the episode that are trained; 0 if it has no step, or none fits; stepwise, at most 1
	Abridged  int // stepwise prompts that give up history to fit
	Dropped   int // steps that fit in no window
	Untrained int // responses that are only context: flagged so, or the conversation's first turn
	Shortened int // observations that lose text, in any window
	Specials  int // reserved tokens that the episode's own text spells, and that stay text

	LongestResponse int // in tokens

	LostResponse bool // the template leaves out part of a response, such as its reasoning
	LostTools    bool // the template leaves out the tool schemas

	renderer *Renderer
	episode  *data.Episode
	windows  []window
	indices  []int // the [stepIndices] of the episode, while it is being tokenised
}

// Plan renders the episode to check it and to decide its windows. Call [Episode.FindTask] first.
// Its error is a *[BadRow].
func (r *Renderer) Plan(e *data.Episode) (*Plan, error) {
	if e.Document {
		return &Plan{Windows: len(r.document(e.Whole())), renderer: r, episode: e}, nil
	}
	p := planner{Plan: &Plan{renderer: r, episode: e.Whole()}, encoder: r.newEncoder()}
	p.indices = stepIndices(p.episode)
	if err := p.plan(); err != nil {
		return nil, data.NewBadRow(e.Where, err)
	}
	p.episode, p.indices = e, nil // the copy would keep offloaded text in memory
	shortened := map[int]bool{}
	for _, w := range p.windows {
		for turn := range w.cuts {
			shortened[turn] = true
		}
	}
	p.Windows, p.Shortened = len(p.windows), len(shortened)
	if r.options.Stepwise != nil {
		p.Windows = min(p.Windows, 1)
	}
	return p.Plan, nil
}

// Sequences tokenises the episode. If swap is not empty it replaces each occurrence of the task. The windows,
// the cuts and the responses' tokens stay the same, so a longer swap may go over the length limit.
func (p *Plan) Sequences(swap string) ([]*data.Sequence, error) {
	sequences, _, err := p.sequences(swap)
	return sequences, err
}

func (p *Plan) sequences(swap string) (sequences []*data.Sequence, stretches [][]data.Span, _ error) {
	if p.episode.Document {
		sequences = p.renderer.document(p.episode.Whole())
		return sequences, make([][]data.Span, len(sequences)), nil
	}
	c, whole := p.renderer.newEncoder(), *p
	whole.episode = p.episode.Whole()
	whole.indices = stepIndices(whole.episode)
	for _, w := range p.windows {
		t, err := whole.tokenise(c, w, swap)
		if err != nil {
			return nil, nil, data.NewBadRow(p.episode.Where, err)
		}
		sequences, stretches = append(sequences, t.sequences...), append(stretches, t.stretches...)
	}
	return sequences, stretches, nil
}

// Under returns the plan for swaps that replace another of the episode's tasks.
func (p *Plan) Under(task string) *Plan {
	under := *p
	under.episode = p.episode.Under(task)
	return &under
}

// tokenised is a window as tokens.
type tokenised struct {
	*rendering
	sequences []*data.Sequence
	stretches [][]data.Span // by sequence: what is trained of its responses besides their steps
	last      *tagger       // of the last sequence
	longest   int
}

func (p *Plan) tokenise(c *encoder, w window, swap string) (*tokenised, error) {
	r, err := p.renderer.render(p.episode, w, swap)
	if err != nil {
		return nil, err
	}
	t := &tokenised{rendering: r}
	for _, b := range r.branches {
		t.last = newTagger(b, c)
		s, err := t.last.sequence(p.episode, p.indices)
		if err != nil {
			return nil, err
		}
		s.Bias = p.renderer.boost(&b.page, 0, t.last.tokens, 0)
		for _, step := range s.Steps {
			p.LongestResponse = max(p.LongestResponse, step.Trained.Len())
		}
		t.sequences, t.longest = append(t.sequences, s), max(t.longest, len(s.IDs))
		t.stretches = append(t.stretches, t.last.stretches)
	}
	return t, nil
}

// A planner is a plan in the making.
type planner struct {
	*Plan
	encoder *encoder
	pinned  []int
	before  []int // about how many tokens come before each turn, and before the end
}

func (p *planner) plan() error {
	e, options := p.episode, p.renderer.options
	steps := e.Steps()
	for _, t := range e.Turns {
		if t.IsResponse() {
			p.Untrained++
		}
	}
	if p.Untrained -= len(steps); len(steps) == 0 {
		return nil
	}
	if options.Stepwise != nil {
		return p.stepwise(steps)
	}
	p.pinned = pinned(e)
	whole := p.window(0, steps[0], len(e.Turns))
	t, err := p.tokeniseWhole(whole, steps)
	if err != nil {
		return err
	}
	if err := p.noteOmissions(t); err != nil {
		return err
	}
	for _, piece := range t.pieces {
		p.Specials += p.renderer.tok.Reserved(piece.text)
	}
	if options.MaxLength == 0 || t.longest <= options.MaxLength {
		p.windows = []window{whole}
		return nil
	}
	p.measure(t.last)
	return p.split(steps)
}

// tokeniseWhole tokenises the window of the whole episode or, if that is long and its last step does not fit, only that step.
// Under a template that rewrites the past, every step is a sequence, and none of them would be used.
func (p *planner) tokeniseWhole(whole window, steps []int) (*tokenised, error) {
	if limit := p.renderer.options.MaxLength; limit > 0 && whole.to > longChat {
		last := whole
		last.first = steps[len(steps)-1]
		if t, err := p.tokenise(p.encoder, last, ""); err != nil || t.longest > limit {
			return t, err
		}
	}
	return p.tokenise(p.encoder, whole, "")
}

func (p *planner) noteOmissions(t *tokenised) error {
	lost, err := t.omissions(p.episode)
	p.LostResponse = p.LostResponse || lost
	p.LostTools = p.episode.Tools != nil && !t.last.schemas
	return err
}

// A ruler gives a window's length in tokens, which is not the same in training and at play.
type ruler func(window) (int, error)

// length is the ruler of training.
func (p *planner) length(w window) (int, error) {
	t, err := p.tokenise(p.encoder, w, "")
	if err != nil {
		return 0, err
	}
	return t.longest, nil
}

// boost is the bias that the renderer gives the task, in a page's tokens from that byte on, which follow so many others.
func (r *Renderer) boost(p *page, from int, t tokens, after int) data.Bias {
	b := data.Bias{Boost: r.options.TaskBoost}
	for _, piece := range p.placed {
		if b.Boost != 0 && piece.label == data.TaskLabel && piece.End > from {
			s := t.overlapping(data.Extent{Start: piece.Start - from, End: piece.End - from})
			b.Task = append(b.Task, data.Span{Start: after + s.Start, End: after + s.End})
		}
	}
	return b
}
