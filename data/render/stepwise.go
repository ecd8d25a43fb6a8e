package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
)

// stepwise gives each step a window of its own, or drops it.
func (p *planner) stepwise(steps []int) error {
	e := p.episode
	// The template shows a task that the turns lack. If they word it otherwise, a swap would leave that in view.
	if e.TaskSource == data.NotInPrompt {
		if e.WordedTasks() == nil {
			e.TaskSource = data.FromColumn
		}
	}
	p.Specials = p.renderer.tok.Reserved(string(e.Tools))
	for _, t := range e.Turns {
		p.Specials += p.renderer.tok.Reserved(t.Content + string(t.Extra) + strings.Join(t.Admissible, "\n"))
	}
	measure := func(w window) (int, error) {
		t, err := p.tokenise(p.encoder, w, "")
		if err != nil {
			return 0, err
		}
		return t.longest, p.noteOmissions(t)
	}
	for _, step := range steps {
		w, fits, err := p.stepWindow(step, step+1, p.renderer.options.MaxLength, measure)
		switch {
		case err != nil:
			return err
		case fits:
			p.windows = append(p.windows, w)
			if w.from > p.historyStarts(step)[0] {
				p.Abridged++
			}
		default:
			p.Dropped++
		}
	}
	return nil
}

// stepWindow fits the prompt for turn first in limit tokens: it gives up history, oldest first, and then
// shortens the observation. The limit is ignored if the renderer has none.
func (p *planner) stepWindow(first, to, limit int, measure ruler) (w window, fits bool, err error) {
	var length int
	for _, from := range p.historyStarts(first) {
		w = p.window(from, first, to)
		if length, err = measure(w); err != nil || length <= limit || p.renderer.options.MaxLength == 0 {
			return w, true, err
		}
	}
	fits, err = p.shorten(&w, length, limit, measure)
	return w, fits, err
}

// historyStarts lists the turns at which the prompt for turn first may begin, from all of its history to none.
func (p *planner) historyStarts(first int) []int {
	e := p.episode
	starts := []int{e.ObservationStart(first)}
	for len(starts) <= p.renderer.options.Stepwise.history && starts[0] > e.Opening()+1 {
		starts = slices.Insert(starts, 0, e.ObservationStart(starts[0]-1))
	}
	return starts
}

// passages are the episode's system prompt, the window as one user turn, and the response if there is one yet.
func (s *Stepwise) passages(e *data.Episode, w window, swap string) []passage {
	var passages []passage
	var history, observation []part
	briefing, from, back := e.Briefing(), max(w.from, e.Opening()), 0
	for i := from; i < w.first; i++ {
		if e.Turns[i].IsResponse() {
			back++
		}
	}
	for i := range w.first {
		switch t := &e.Turns[i]; {
		case t.IsSystem() || i == briefing:
			if parts := withoutTask(e, t, data.StyleLabel, nil, swap); len(parts) > 0 {
				passages = append(passages, passage{i, "system", t.Extra, data.StyleLabel, parts, nil})
			}
		case i < from:
		case t.IsResponse():
			l := data.PastStep(back)
			back--
			for j := range observation {
				if observation[j].label != data.TaskLabel {
					observation[j].label = l
				}
			}
			history, observation = onNewLine(onNewLine(history, observation, l), labelled("> "+t.Action(), l), l), nil
		default:
			observation = onNewLine(observation, withoutTask(e, t, data.ObservationLabel, w.cuts[i], swap), data.ObservationLabel)
		}
	}
	passages = append(passages, passage{w.first - 1, "user", nil, data.TemplateLabel, s.fill(map[string][]part{
		taskSlot:        labelled(cmp.Or(swap, e.Task), data.TaskLabel),
		historySlot:     history,
		observationSlot: observation,
		admissibleSlot:  labelled(strings.Join(e.Turns[w.first-1].Admissible, "\n"), data.ListLabel),
	}), nil})
	if w.first < w.to {
		t := &e.Turns[w.first]
		text, masked := tagged(t)
		passages = append(passages, passage{w.first, t.Role, t.Extra, data.ResponseLabel, labelled(text, data.ResponseLabel), masked})
	}
	return passages
}

func onNewLine(parts, more []part, l data.Label) []part {
	if len(parts) > 0 && len(more) > 0 {
		parts = append(parts, part{"\n", l})
	}
	return append(parts, more...)
}

// tagged is a response with its action marked, and where its masks then lie.
func tagged(t *data.Turn) (text string, masked []data.Extent) {
	at, marked := data.ActionIn(t.Content)
	if marked || t.Calls() != nil {
		return t.Content, t.Masked
	}
	moved := func(x int) int {
		if x > at.Start {
			return min(x, at.End) + len("<action>")
		}
		return x
	}
	for _, x := range t.Masked {
		masked = append(masked, data.Extent{Start: moved(x.Start), End: moved(x.End)})
	}
	return t.Content[:at.Start] + "<action>" + t.Content[at.Start:at.End] + "</action>", masked
}

// withoutTask is a turn's parts, trimmed, less the places that announce the task, which the template shows.
func withoutTask(e *data.Episode, t *data.Turn, base data.Label, cuts []data.Extent, swap string) []part {
	var omitted []data.Extent
	for _, task := range t.Tasks {
		if x, ok := announcement(t.Content, task); ok {
			omitted = append(omitted, x)
		}
	}
	parts := parts(e, t, base, cuts, omitted, swap)
	for len(parts) > 0 {
		first, last := &parts[0], &parts[len(parts)-1]
		first.text = strings.TrimLeft(first.text, blanks)
		last.text = strings.TrimRight(last.text, blanks)
		switch {
		case first.text == "":
			parts = parts[1:]
		case last.text == "":
			parts = parts[:len(parts)-1]
		default:
			return parts
		}
	}
	return nil
}

const blanks = " \t\r\n"

// taskHeading matches a line's or a sentence's first few words, if they end in a colon: "Goal:".
var taskHeading = regexp.MustCompile(`(?:^|[\n.!?])[ \t]*((?:\pL+ ){0,3}\pL+:)$`)

// announcement widens an occurrence of the task to the words that introduce it, and its full stop. It is false
// for one that neither is introduced nor has its line to itself: leaving that out would break a sentence.
func announcement(content string, task data.Extent) (data.Extent, bool) {
	if strings.HasPrefix(content[task.End:], ".") {
		task.End++
	}
	before := strings.TrimRight(content[:task.Start], blanks)
	from := func(rest string) data.Extent {
		return data.Extent{Start: len(strings.TrimRight(rest, blanks)), End: task.End}
	}
	for _, lead := range []string{"Your task is to:", "Your task is to", "Instruction: [SEP]"} {
		if rest, ok := strings.CutSuffix(before, lead); ok {
			return from(rest), true
		}
	}
	if m := taskHeading.FindStringSubmatchIndex(before); m != nil {
		return from(before[:m[2]]), true
	}
	after, _, _ := strings.Cut(content[task.End:], "\n")
	startsLine := before == "" || strings.Contains(content[len(before):task.Start], "\n")
	return from(before), startsLine && strings.TrimSpace(after) == ""
}
