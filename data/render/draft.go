package render

import (
	"crypto/sha256"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/internal/model/tokenizer"
)

// A template may trim, escape, move or drop a turn's text, so searching its output for that text is not
// safe. Instead the template is given a draft, in which each piece of text is a numbered mark, and the text
// is filled in wherever the marks come out. Drafts of the same shape are equal, so the template runs on a
// shape's prefixes once for the whole data set and not once for each step.
//
// A mark is markOpen, the piece's number, markBody, perhaps the text, and markClose. The three are
// noncharacters, which Unicode keeps for such use.
const (
	markOpen  = "\ufdd0"
	markBody  = "\ufdd1"
	markClose = "\ufdd2"
)

// templateTag matches what templates look for within content. It stays in the draft, as does the white
// space around each piece, which they trim.
var templateTag = regexp.MustCompile(`</?(?:think|tool_response)>`)

// A piece is users' text that goes through the template whole.
type piece struct {
	text          string
	before, after string     // the white space and tags that adjoin it in the content
	turn          int        // -1 in the tool schemas
	offset        int        // in its passage's text; -1 in a turn's other fields
	label, base   data.Label // its own, and that of the rest of its turn
	call          bool       // it is the name in a tool call
}

// A passage is a turn as it is to be rendered.
type passage struct {
	turn   int
	role   string
	extra  json.RawMessage
	base   data.Label // templateLabel in a stepwise prompt, whose parts have nothing in common
	parts  []part
	masked []data.Extent // of the parts' text
}

func (p passage) message() data.Message {
	return data.Message{Role: p.role, Content: joined(p.parts), Extra: p.extra}
}

// A marking is how much of its text a draft shows to the template. Each is tried in turn.
type marking int

const (
	marksOnly   marking = iota
	inlineText          // the marks carry their text, for a template that changes it
	bareNumbers         // and a tool's result that is a number has no mark, since Mistral's template writes that without quotes
)

type draft struct {
	tok    *tokenizer.Tokenizer
	inline bool // the marks carry their text, for a template that changes it
	chat   tokenizer.Chat
	pieces []piece
	shapes [][sha256.Size]byte // shapes[n] identifies the first n messages
}

func (r *Renderer) newDraft(e *data.Episode, passages []passage, marking marking) *draft {
	d := &draft{tok: r.tok, inline: marking >= inlineText}
	d.chat.Kwargs = r.kwargs(e)
	d.chat.Tools = d.markJSON(e.Tools, -1, data.SchemaLabel)
	shape := sha256.Sum256(append(jsonval.Marshal(e.Kwargs), d.chat.Tools...))
	d.shapes = append(d.shapes, shape)
	for _, p := range passages {
		m := data.Message{Role: p.role}
		if marking == bareNumbers && p.role == "tool" && isNumber(joined(p.parts)) {
			m.Content = joined(p.parts)
		} else {
			m.Content = d.mark(p)
		}
		m.Extra = d.markJSON(p.extra, p.turn, p.base)
		shape = sha256.Sum256([]byte(string(shape[:]) + m.Role + "\x00" + m.Content + "\x00" + string(m.Extra)))
		d.chat.Messages, d.shapes = append(d.chat.Messages, m), append(d.shapes, shape)
	}
	return d
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// mark returns the passage's text with a mark for each piece.
func (d *draft) mark(p passage) string {
	var out, between string
	first, offset := len(d.pieces), 0
	for _, part := range p.parts {
		from := 0
		for _, tag := range append(templateTag.FindAllStringIndex(part.text, -1), []int{len(part.text), len(part.text)}) {
			at := data.Trimmed(part.text, data.Extent{Start: from, End: tag[0]})
			if at.Start == at.End {
				between, from = between+part.text[from:tag[1]], tag[1]
				continue
			}
			between += part.text[from:at.Start]
			text := part.text[at.Start:at.End]
			out += between + markOpen + strconv.Itoa(len(d.pieces)) + markBody
			if d.inline {
				out += text
			}
			out += markClose
			d.pieces = append(d.pieces, piece{text: text, before: between, turn: p.turn, offset: offset + at.Start, label: part.label,
				base: p.base})
			between, from = part.text[at.End:tag[1]], tag[1]
		}
		offset += len(part.text)
	}
	if len(d.pieces) > first {
		d.pieces[len(d.pieces)-1].after = between
	}
	return out + between
}

// markJSON marks the strings of a turn's other fields that must be found again: reasoning, the names in
// tool calls, and any that spell a reserved token. The rest stay, since templates compare them.
func (d *draft) markJSON(compact json.RawMessage, turn int, base data.Label) json.RawMessage {
	var out json.RawMessage
	keys := []string{""} // the latest key at each depth
	for i := 0; i < len(compact); i++ {
		switch compact[i] {
		case '{', '[':
			keys = append(keys, "")
		case '}', ']':
			keys = keys[:len(keys)-1]
		case '"':
			start := i
			for i++; compact[i] != '"'; i++ {
				if compact[i] == '\\' {
					i++
				}
			}
			quoted := compact[start : i+1]
			var text string
			_ = json.Unmarshal(quoted, &text) // the whole was parsed when it was read
			path := strings.Join(keys[1:], "/")
			isKey := compact[i+1] == ':'
			call := !isKey && (path == "tool_calls//name" || path == "tool_calls//function/name")
			if isKey {
				keys[len(keys)-1] = text
			}
			if call || !isKey && path == "reasoning_content" || d.tok.Reserved(text) > 0 {
				first := len(d.pieces)
				quoted = jsonval.Marshal(d.mark(passage{turn: turn, base: base, parts: []part{{text, base}}}))
				for i := first; i < len(d.pieces); i++ {
					d.pieces[i].call, d.pieces[i].offset = call && i == first, -1
				}
			}
			out = append(out, quoted...)
			continue
		}
		out = append(out, compact[i])
	}
	return out
}

// A page is a rendered draft with its text filled in.
type page struct {
	text   strings.Builder
	placed []placed // in the order of the text
}

type placed struct {
	*piece
	data.Extent
}

// fill adds rendered text to the page, with each mark replaced by its piece.
func (d *draft) fill(p *page, rendered string) {
	for {
		before, mark, found := strings.Cut(rendered, markOpen)
		p.text.WriteString(before)
		if !found {
			return
		}
		digits, rest, _ := strings.Cut(mark, markBody)
		text, rest, closed := strings.Cut(rest, markClose)
		n, err := strconv.Atoi(digits)
		if err != nil || !closed || n < 0 || n >= len(d.pieces) {
			p.text.WriteString(markOpen)
			rendered = mark
			continue
		}
		if !d.inline {
			text = d.pieces[n].text
		}
		p.placed = append(p.placed, placed{&d.pieces[n], data.Extent{Start: p.text.Len(), End: p.text.Len() + len(text)}})
		p.text.WriteString(text)
		rendered = rest
	}
}
