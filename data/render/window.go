package render

import (
	"slices"

	"github.com/heed/heed/data"
)

// A window is a stretch of an episode that fits the context. It shows the pinned turns and the turns
// [from, to), and trains the responses from turn first on.
type window struct {
	from, first, to int
	cuts            map[int][]data.Extent // by turn
}

// pinned lists the turns that every window keeps: the system prompt and the task's turn.
func pinned(e *data.Episode) []int {
	var pinned []int
	task, briefing := e.TaskTurn(), e.Briefing()
	for i := range e.Turns {
		if i == task || i < task && e.Turns[i].IsSystem() || briefing >= 0 && briefing <= i && i < task {
			pinned = append(pinned, i)
		}
	}
	return pinned
}

// stepIndices gives the step to which each turn belongs, and then that of a turn to come: the count of responses before it.
func stepIndices(e *data.Episode) []int {
	indices := make([]int, len(e.Turns)+1)
	for i := range e.Turns {
		if indices[i+1] = indices[i]; e.Turns[i].IsResponse() {
			indices[i+1]++
		}
	}
	return indices
}

// window returns a window with its observations cut to MaxObservationLength.
func (p *planner) window(from, first, to int) window {
	w := window{from: from, first: first, to: to}
	if limit := p.renderer.options.MaxObservationLength; limit > 0 {
		w.cuts = p.cuts(p.observations(w), limit)
	}
	return w
}

// measure reads off the whole episode's last sequence how many tokens each turn takes.
func (p *planner) measure(t *tagger) {
	p.before = make([]int, len(p.episode.Turns)+1)
	for i, piece := range t.placed {
		gap := data.Extent{Start: piece.End, End: len(t.text)}
		if i+1 < len(t.placed) {
			gap.End = t.placed[i+1].Start
		}
		if piece.turn >= 0 {
			p.before[piece.turn+1] = t.overlapping(data.Extent{Start: 0, End: t.endOfTurn(gap).End}).End
		}
	}
	for i := 1; i < len(p.before); i++ {
		p.before[i] = max(p.before[i], p.before[i-1])
	}
}

// estimate is about how many tokens the pinned turns and the turns [from, to) take.
func (p *planner) estimate(from, to int) int {
	size := p.before[to] - p.before[from] + 1 // a template may end with a newline
	for _, i := range p.pinned {
		if i < from {
			size += p.before[i+1] - p.before[i]
		}
	}
	return size
}

// starts lists the turns at which the history of a step may begin, latest first. After the task's turn these
// are the responses, so that roles still alternate and a tool's result keeps its call.
func (p *planner) starts(step int) []int {
	var starts []int
	turns, task := p.episode.Turns, p.episode.TaskTurn()
	for i := step - 1; i > 0; i-- {
		if i > task && turns[i].IsResponse() || i <= task && turns[i-1].IsResponse() && !turns[i].IsResponse() {
			starts = append(starts, i)
		}
	}
	return append(starts, 0)
}

// split puts each step in one window, or drops it.
func (p *planner) split(steps []int) error {
	for len(steps) > 0 {
		w, n, err := p.nextWindow(steps)
		if err != nil {
			return err
		}
		if n == 0 {
			p.Dropped++
		} else {
			p.windows = append(p.windows, w)
		}
		steps = steps[max(n, 1):]
	}
	return nil
}

// nextWindow returns a window that trains the first n steps; n is 0 if the first fits in none.
//
// History gets half of the room that the pinned turns leave, so that a long episode costs about twice its
// length. New steps get the rest, and history whatever they leave. That is settled on estimates, and then
// the window shrinks until it really fits.
func (p *planner) nextWindow(steps []int) (w window, n int, err error) {
	limit, first := p.renderer.options.MaxLength, steps[0]
	starts, depth := p.starts(first), 0
	deepen := func(to, room int) {
		for depth+1 < len(starts) && p.estimate(starts[depth+1], to) <= room {
			depth++
		}
	}
	deepen(first+1, (limit+p.estimate(first, first))/2)
	for n = 1; n < len(steps) && p.estimate(starts[depth], steps[n]+1) <= limit; {
		n++
	}
	deepen(steps[n-1]+1, limit)

	for {
		w = p.window(starts[depth], first, steps[n-1]+1)
		t, err := p.tokenise(p.encoder, w, "")
		switch {
		case err != nil:
			return w, n, err
		case t.longest <= limit:
			return w, n, p.noteOmissions(t)
		case n > 1:
			n = max(1, min(n-1, stepsWithin(t.sequences, limit)))
		case depth > 0:
			depth /= 2
		default:
			w, fits, err := p.squeeze(w, t.longest, limit, p.length)
			if !fits {
				n = 0
			}
			return w, n, err
		}
	}
}

// stepsWithin counts the steps before the first that ends past the limit.
func stepsWithin(sequences []*data.Sequence, limit int) (n int) {
	for _, s := range sequences {
		if i := slices.IndexFunc(s.Steps, func(step data.Step) bool { return step.Trained.End > limit }); i >= 0 {
			return n + i
		}
		n += len(s.Steps)
	}
	return n
}

// squeeze fits a window of one step and the least history, which is length tokens long, by shortening its
// observations. If that is not enough, it tries again without the previous response.
func (p *planner) squeeze(w window, length, room int, measure ruler) (window, bool, error) {
	if fits, err := p.shorten(&w, length, room, measure); fits || err != nil {
		return w, fits, err
	}
	if from := p.episode.ObservationStart(w.first); from > w.from {
		// A template may refuse two user turns in a row. The step then fits nowhere, and is counted.
		w = p.window(from, w.first, w.to)
		if length, err := measure(w); err == nil {
			fits, err := p.shorten(&w, length, room, measure)
			return w, fits, err
		}
	}
	return window{}, false, nil
}
