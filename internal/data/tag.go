package data

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// A tagger turns a branch into a sequence: it labels the tokens and finds each step's spans.
type tagger struct {
	*branch
	tokens
	text     string
	specials []extent
	labels   []label
	schemas  bool // the tool schemas were found
}

func newTagger(b *branch, c *encoder) *tagger {
	t := &tagger{branch: b, text: b.text.String()}
	t.tokens, t.specials = c.page(&b.page)
	t.labels = slices.Repeat([]label{templateLabel}, len(t.ids))
	return t
}

func (t *tagger) sequence(e *Episode) (*Sequence, error) {
	t.labelPieces()
	t.labelPreamble(e)
	indices := e.stepIndices()
	s := &Sequence{IDs: t.ids, labels: t.labels, starts: t.markers(indices)}
	for _, r := range t.responses {
		step, err := t.step(r)
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", r.turn, err)
		}
		step.Index = indices[r.turn]
		fresh, since := step.Trained.Start, e.observationStart(r.turn)
		current := func(p placed) bool { return p.turn >= since && p.base == observationLabel || p.base == templateLabel }
		if i := slices.IndexFunc(t.placed, current); i >= 0 {
			fresh = min(fresh, t.overlapping(t.widened(t.placed[i])).Start)
		}
		s.Steps, s.fresh = append(s.Steps, step), append(s.fresh, fresh)
	}
	return s, nil
}

// markers finds where the text passes from one step to another, given each turn's step.
func (t *tagger) markers(indices []int) (starts []marker) {
	index := 0
	for i, p := range t.placed {
		if p.turn < 0 || indices[p.turn] == index {
			continue
		}
		x := t.widened(p)
		if p.call {
			x = t.call(i)
		}
		index = indices[p.turn]
		starts = append(starts, marker{t.overlapping(x).Start, index})
	}
	return starts
}

func (t *tagger) paint(x extent, l label) {
	span := t.overlapping(x)
	for i := span.Start; i < span.End; i++ {
		t.labels[i] = min(t.labels[i], l)
	}
}

// widened is a piece with the white space and tags around it, where the template kept them.
func (t *tagger) widened(p placed) extent {
	x := p.extent
	if strings.HasSuffix(t.text[:x.start], p.before) {
		x.start -= len(p.before)
	}
	if strings.HasPrefix(t.text[x.end:], p.after) {
		x.end += len(p.after)
	}
	return x
}

func (t *tagger) labelPieces() {
	for i, p := range t.placed {
		t.paint(t.widened(p), p.base)
		if p.label != p.base {
			t.paint(p.extent, p.label)
		}
		if p.call {
			t.paint(t.call(i), responseLabel)
		}
	}
	t.labelGaps()
}

// labelGaps labels the tokens of a stepwise prompt that hold only the white space and tags between pieces.
// They go with their neighbours if those agree, and are otherwise fixed wording.
func (t *tagger) labelGaps() {
	for i, p := range t.placed {
		if p.base != templateLabel {
			continue
		}
		span := t.overlapping(t.widened(p))
		for at := span.Start; at < span.End; at++ {
			if t.labels[at] != templateLabel {
				continue
			}
			t.labels[at] = styleLabel
			agree := i > 0 && (t.placed[i-1].label == p.label || t.placed[i-1].label.isPast() && p.label.isPast())
			if agree && t.offsets[at].Start < p.start {
				t.labels[at] = p.label
			}
		}
	}
}

// call is the text from the opening of the tool call whose name is piece i to the end of its turn.
func (t *tagger) call(i int) extent {
	name, from, to := t.placed[i], 0, len(t.text)
	if i > 0 {
		from = t.placed[i-1].end
	}
	if next := slices.IndexFunc(t.placed[i:], func(p placed) bool { return p.turn != name.turn }); next >= 0 {
		to = t.placed[i+next].start
	}
	start := name.start
	for _, opening := range []string{"<tool_call>", "{"} {
		if at := strings.LastIndex(t.text[from:name.start], opening); at >= 0 {
			start = from + at
			break
		}
	}
	return extent{start, t.endOfTurn(extent{name.end, to}).start}
}

// endOfTurn is the first special token within x that could end a turn. Without one it is empty, and lies
// at the end of the text in x.
func (t *tagger) endOfTurn(x extent) extent {
	first := sort.Search(len(t.specials), func(i int) bool { return t.specials[i].start >= x.start })
	for _, s := range t.specials[first:] {
		if s.end > x.end {
			break
		}
		if token := t.text[s.start:s.end]; !strings.Contains(token, "tool") && !strings.Contains(token, "think") {
			return s
		}
	}
	end := x.start + len(strings.TrimRight(t.text[x.start:x.end], " \r\n"))
	return extent{end, end}
}

var roleHeader = regexp.MustCompile(`(?i)^\W*(?:system|user)(?:[^\w\s]*\n|[^\w\s]*:|\W*$)|\n\W*(?:user|human)\W*$`)

// labelPreamble labels what the template itself says before the conversation: its prose, which is a default
// system prompt or explains the tools, and the tool schemas.
func (t *tagger) labelPreamble(e *Episode) {
	end := t.responses[0].start
	var taken []extent
	for _, p := range t.placed {
		if p.base == templateLabel || p.turn >= 0 && !e.turns[p.turn].isSystem() {
			end = min(end, t.widened(p).start)
			break
		}
		taken = append(taken, p.extent)
	}
	taken = append(taken, t.specials[:sort.Search(len(t.specials), func(i int) bool { return t.specials[i].start >= end })]...)
	slices.SortFunc(taken, func(a, b extent) int { return a.start - b.start })
	from := 0
	for _, next := range append(taken, extent{end, end}) {
		gap := extent{min(from, end), min(max(from, next.start), end)}
		prose := gap
		for _, header := range roleHeader.FindAllStringIndex(t.text[gap.start:gap.end], 2) {
			if header[0] == 0 {
				prose.start = gap.start + header[1]
			} else {
				prose.end = gap.start + header[0]
			}
		}
		if prose = trimmed(t.text, prose); strings.Contains(t.text[prose.start:prose.end], " ") {
			t.paint(prose, styleLabel)
		}
		from = next.end
	}
	if e.tools != nil {
		t.labelSchemas(end)
	}
}

// labelSchemas labels the JSON objects before end that describe a function.
func (t *tagger) labelSchemas(end int) {
	for i := 0; i < end; i++ {
		if t.text[i] != '{' {
			continue
		}
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(t.text[i:end])).Decode(&object) == nil && toolName(object) != "" {
			t.paint(extent{i, i + len(object)}, schemaLabel)
			t.schemas = true
			i += len(object) - 1
		}
	}
}

var restatement = regexp.MustCompile(`^\s*(?:<think>\s*(?:</think>\s*)?)?Task:[^\n]*\n*`)

// step finds the spans of a response.
func (t *tagger) step(r response) (Step, error) {
	said, call := r.start, -1 // the end of the response's own text, and its first tool call
	for i := sort.Search(len(t.placed), func(i int) bool { return t.placed[i].start >= r.start }); i < len(t.placed) && t.placed[i].end <= r.end; i++ {
		if said = t.placed[i].end; t.placed[i].call && call < 0 {
			call = i
		}
	}
	stop := t.endOfTurn(extent{said, r.end})
	trained := t.overlapping(extent{r.start, stop.end})
	if trained.Start == 0 || trained.Len() == 0 {
		return Step{}, errors.New("the response or its prompt is empty once the chat template has written it")
	}
	step := Step{Trained: trained, Ratio: trained, Action: trained}
	body := extent{r.start, stop.start}
	action := markedAction(t.text, body)
	if call >= 0 {
		action = extent{max(r.start, t.call(call).start), stop.start}
	}
	rest := body
	rest.start += len(restatement.FindString(t.text[body.start:body.end]))
	if action.start < action.end {
		step.Action = t.overlapping(action)
		rest.start = min(rest.start, action.start)
	}
	if rest.start < rest.end {
		step.Ratio.Start = t.overlapping(rest).Start
	}
	return step, nil
}
