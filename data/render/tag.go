package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
)

// A tagger turns a branch into a sequence: it labels the tokens and finds each step's spans.
type tagger struct {
	*branch
	tokens
	text      string
	specials  []data.Extent
	inCalls   []int32 // those of them that end no turn
	labels    []data.Label
	schemas   bool        // the tool schemas were found
	stretches []data.Span // trained, but parted from their steps by masks
}

func newTagger(b *branch, c *encoder) *tagger {
	t := &tagger{branch: b, text: b.text.String(), inCalls: c.inCalls}
	t.tokens, t.specials = c.branch(b)
	t.labels = slices.Repeat([]data.Label{data.TemplateLabel}, len(t.ids))
	return t
}

func (t *tagger) sequence(e *data.Episode, indices []int) (*data.Sequence, error) {
	t.labelPieces()
	t.labelPreamble(e)
	s := &data.Sequence{IDs: t.ids, Labels: t.labels, Starts: t.markers(indices)}
	rest := t.placed // from the latest current observation on
	for _, r := range t.responses {
		step, err := t.step(r)
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", r.turn, err)
		}
		step.Index = indices[r.turn]
		fresh, since := step.Trained.Start, e.ObservationStart(r.turn)
		current := func(p placed) bool {
			return p.turn >= since && p.base == data.ObservationLabel || p.base == data.TemplateLabel
		}
		if i := slices.IndexFunc(rest, current); i >= 0 {
			rest = rest[i:]
			fresh = min(fresh, t.overlapping(t.widened(rest[0])).Start)
		}
		s.Steps, s.Fresh = append(s.Steps, step), append(s.Fresh, fresh)
	}
	return s, nil
}

// markers finds where the text passes from one step to another, given each turn's step.
func (t *tagger) markers(indices []int) (starts []data.Marker) {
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
		starts = append(starts, data.Marker{At: t.overlapping(x).Start, Index: index})
	}
	return starts
}

func (t *tagger) paint(x data.Extent, l data.Label) {
	span := t.overlapping(x)
	for i := span.Start; i < span.End; i++ {
		t.labels[i] = min(t.labels[i], l)
	}
}

// widened is a piece with the white space and tags around it, where the template kept them.
func (t *tagger) widened(p placed) data.Extent {
	x := p.Extent
	if strings.HasSuffix(t.text[:x.Start], p.before) {
		x.Start -= len(p.before)
	}
	if strings.HasPrefix(t.text[x.End:], p.after) {
		x.End += len(p.after)
	}
	return x
}

func (t *tagger) labelPieces() {
	for i, p := range t.placed {
		t.paint(t.widened(p), p.base)
		if p.label != p.base {
			t.paint(p.Extent, p.label)
		}
		if p.call {
			t.paint(t.call(i), data.ResponseLabel)
		}
	}
	t.labelGaps()
}

// labelGaps labels the tokens of a stepwise prompt that hold only the white space and tags between pieces.
// They go with their neighbours if those agree, and are otherwise fixed wording.
func (t *tagger) labelGaps() {
	for i, p := range t.placed {
		if p.base != data.TemplateLabel {
			continue
		}
		span := t.overlapping(t.widened(p))
		for at := span.Start; at < span.End; at++ {
			if t.labels[at] != data.TemplateLabel {
				continue
			}
			t.labels[at] = data.StyleLabel
			agree := i > 0 && (t.placed[i-1].label == p.label || t.placed[i-1].label.IsPast() && p.label.IsPast())
			if agree && t.offsets[at].Start < p.Start {
				t.labels[at] = p.label
			}
		}
	}
}

// call is the text from the opening of the tool call whose name is piece i to the end of its turn.
func (t *tagger) call(i int) data.Extent {
	name, from, to := t.placed[i], 0, len(t.text)
	if i > 0 {
		from = t.placed[i-1].End
	}
	if next := slices.IndexFunc(t.placed[i:], func(p placed) bool { return p.turn != name.turn }); next >= 0 {
		to = t.placed[i+next].Start
	}
	start := name.Start
	for _, opening := range []string{"<tool_call>", gemmaOpening, mistralOpening, "{"} {
		if at := strings.LastIndex(t.text[from:name.Start], opening); at >= 0 {
			start = from + at
			break
		}
	}
	return data.Extent{Start: start, End: t.endOfTurn(data.Extent{Start: name.End, End: to}).Start}
}

// endOfTurn is the first special token within x that could end a turn. Without one it is empty, and lies
// at the end of the text in x.
func (t *tagger) endOfTurn(x data.Extent) data.Extent {
	first := sort.Search(len(t.specials), func(i int) bool { return t.specials[i].Start >= x.Start })
	for _, s := range t.specials[first:] {
		if s.End > x.End {
			break
		}
		token, inCall := t.text[s.Start:s.End], slices.Contains(t.inCalls, t.ids[t.overlapping(s).Start])
		if !inCall && !strings.Contains(token, "tool") && !strings.Contains(token, "think") {
			return s
		}
	}
	end := x.Start + len(strings.TrimRight(t.text[x.Start:x.End], " \r\n"))
	return data.Extent{Start: end, End: end}
}

var roleHeader = regexp.MustCompile(`(?i)^\W*(?:system|developer|user)(?:[^\w\s]*\n|[^\w\s]*:|\W*$)|\n\W*(?:user|human)\W*$`)

// labelPreamble labels what the template itself says before the conversation: its prose, which is a default
// system prompt or explains the tools, and the tool schemas.
func (t *tagger) labelPreamble(e *data.Episode) {
	end := t.responses[0].Start
	var taken []data.Extent
	for _, p := range t.placed {
		if p.base == data.TemplateLabel || p.turn >= 0 && !e.Turns[p.turn].IsSystem() {
			end = min(end, t.widened(p).Start)
			break
		}
		taken = append(taken, p.Extent)
	}
	taken = append(taken, t.specials[:sort.Search(len(t.specials), func(i int) bool { return t.specials[i].Start >= end })]...)
	slices.SortFunc(taken, func(a, b data.Extent) int { return a.Start - b.Start })
	from := 0
	var proses []data.Extent
	for _, next := range append(taken, data.Extent{Start: end, End: end}) {
		gap := data.Extent{Start: min(from, end), End: min(max(from, next.Start), end)}
		prose := gap
		for _, header := range roleHeader.FindAllStringIndex(t.text[gap.Start:gap.End], 2) {
			if header[0] == 0 {
				prose.Start = gap.Start + header[1]
			} else {
				prose.End = gap.Start + header[0]
			}
		}
		if prose = data.Trimmed(t.text, prose); strings.Contains(t.text[prose.Start:prose.End], " ") {
			t.paint(prose, data.StyleLabel)
		}
		proses = append(proses, prose)
		from = next.End
	}
	if e.Tools == nil {
		return
	}
	if t.labelSchemas(0, end); !t.schemas {
		t.labelSignatures(e.Tools, proses)
	}
	for i := 1; i < len(t.placed) && !t.schemas; i++ { // Mistral's template puts them before the latest user's turn
		if t.placed[i].base == data.ObservationLabel && !t.placed[i-1].call || t.placed[i].base == data.StyleLabel {
			t.labelSchemas(t.placed[i-1].End, t.placed[i].Start)
		}
	}
}

// labelSignatures labels tools that are not written as JSON: the template's prose from the first tool's name on.
func (t *tagger) labelSignatures(tools json.RawMessage, proses []data.Extent) {
	var list []json.RawMessage
	if json.Unmarshal(tools, &list) != nil || len(list) == 0 || read.ToolName(list[0]) == "" {
		return
	}
	name := read.ToolName(list[0])
	// The name may be a word of the prose too. The first two are Python's way to print a schema, which SmolLM3's template takes.
	for _, written := range []string{"{'type': 'function'", "{'name': '" + name, "\n" + name + "(", name + "(", name + "{", name + ":",
		"\n" + name} {
		for _, prose := range proses {
			if at := strings.Index(t.text[prose.Start:prose.End], written); at >= 0 {
				listed, _, _ := strings.Cut(t.text[prose.Start+at:prose.End], "</tools>")
				t.paint(data.Trimmed(t.text, data.Extent{Start: prose.Start + at, End: prose.Start + at + len(listed)}), data.SchemaLabel)
				t.schemas = true
				return
			}
		}
	}
}

// labelSchemas labels the JSON objects from start up to end that describe a function.
func (t *tagger) labelSchemas(start, end int) {
	for i := start; i < end; i++ {
		if t.text[i] != '{' {
			continue
		}
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(t.text[i:end])).Decode(&object) == nil && read.ToolName(object) != "" {
			t.paint(data.Extent{Start: i, End: i + len(object)}, data.SchemaLabel)
			t.schemas = true
			i += len(object) - 1
		}
	}
}

var restatement = regexp.MustCompile(`^\s*(?:<think>\s*(?:</think>\s*)?)?Task:[^\n]*\n*`)

// step finds the spans of a response.
func (t *tagger) step(r response) (data.Step, error) {
	said, call := r.Start, -1 // the end of the response's own text, and its first tool call
	first := sort.Search(len(t.placed), func(i int) bool { return t.placed[i].Start >= r.Start })
	for i := first; i < len(t.placed) && t.placed[i].End <= r.End; i++ {
		if said = t.placed[i].End; t.placed[i].call && call < 0 {
			call = i
		}
	}
	stop := t.endOfTurn(data.Extent{Start: said, End: r.End})
	trained := t.overlapping(data.Extent{Start: r.Start, End: stop.End})
	stretches := t.unmasked(trained, r.masked)
	if trained.Start == 0 || stretches == nil {
		return data.Step{}, errors.New("the response or its prompt is empty once the chat template has written it")
	}
	step := data.Step{Trained: trained, Ratio: trained, Action: trained}
	body := data.Extent{Start: r.Start, End: stop.Start}
	action := data.MarkedAction(t.text, body)
	if call >= 0 {
		action = data.Extent{Start: max(r.Start, t.call(call).Start), End: stop.Start}
	}
	rest := body
	rest.Start += len(restatement.FindString(t.text[body.Start:body.End]))
	if action.Start < action.End {
		step.Action = t.overlapping(action)
		rest.Start = min(rest.Start, action.Start)
	}
	if rest.Start < rest.End {
		step.Ratio.Start = t.overlapping(rest).Start
	}
	if r.masked != nil {
		step, stretches = narrowed(step, stretches)
		t.stretches = append(t.stretches, stretches...)
	}
	return step, nil
}
