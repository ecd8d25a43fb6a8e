package tokenizer

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// A passage is a part of the text being encoded, perhaps normalised, that knows
// where its bytes came from.
type passage struct {
	text  string
	at    int    // where text starts, in the coordinates of edit.to
	edits []edit // in order
}

// An edit says that normalisation replaced the bytes from by the bytes to.
type edit struct{ from, to Span }

func (p passage) slice(start, end int) passage {
	return passage{p.text[start:end], p.at + start, p.edits}
}

// source returns the bytes of the original text that gave p.text[s.Start:s.End].
func (p passage) source(s Span) Span {
	s = Span{p.at + s.Start, p.at + s.End}
	if len(p.edits) == 0 {
		return s
	}
	return Span{p.origin(s.Start).Start, p.origin(s.End).End}
}

// origin returns where a position was before the edits: a point, or the whole
// of the edit that it falls within.
func (p passage) origin(position int) Span {
	i := sort.Search(len(p.edits), func(i int) bool { return p.edits[i].to.Start >= position })
	if i > 0 {
		last := p.edits[i-1]
		if position < last.to.End {
			return last.from
		}
		position += last.from.End - last.to.End
	}
	return Span{position, position}
}

// normalize returns the NFC form of a passage that has no edits yet.
//
// norm.NFC alone won't do. It inserts U+034F after 30 combining marks, and it
// knows characters that tokenizers, whose tables are Unicode 9's, leaves alone.
func normalize(p passage) passage {
	if norm.NFC.QuickSpanString(p.text) == len(p.text) {
		return p
	}
	known := rangetable.Assigned("9.0.0")
	var out strings.Builder
	for start := 0; start < len(p.text); {
		segment := firstSegment(p.text[start:], known)
		composed := segment
		if r, size := utf8.DecodeRuneInString(segment); len(segment) > 1 && (size < len(segment) || unicode.Is(known, r)) {
			composed = compose(decompose(segment))
		}
		if composed != segment {
			from, to := p.at+start, p.at+out.Len()
			p.edits = append(p.edits, edit{Span{from, from + len(segment)}, Span{to, to + len(composed)}})
		}
		out.WriteString(composed)
		start += len(segment)
	}
	p.text = out.String()
	return p
}

// firstSegment returns the first character of text with all that may combine
// with it. An unknown character or an invalid byte stands alone.
func firstSegment(text string, known *unicode.RangeTable) string {
	for i, r := range text {
		alone := r == utf8.RuneError || !unicode.Is(known, r)
		if i == 0 && alone {
			_, size := utf8.DecodeRuneInString(text)
			return text[:size]
		}
		if i > 0 && (alone || norm.NFC.PropertiesString(text[i:]).BoundaryBefore()) {
			return text[:i]
		}
	}
	return text
}

// A character is a rune with its canonical combining class, 0 for a starter.
type character struct {
	text  string
	class uint8
}

// decompose returns the canonical decomposition of a segment.
func decompose(segment string) []character {
	var chars []character
	for _, r := range segment {
		for _, part := range norm.NFD.String(string(r)) {
			text := string(part)
			chars = append(chars, character{text, norm.NFD.PropertiesString(text).CCC()})
		}
	}
	for start := 0; start < len(chars); start++ {
		end := start
		for end < len(chars) && chars[end].class != 0 {
			end++
		}
		slices.SortStableFunc(chars[start:end], func(a, b character) int { return cmp.Compare(a.class, b.class) })
		start = end
	}
	return chars
}

// compose joins each character to the last starter, where Unicode has a
// character for the pair and nothing between them blocks it.
func compose(chars []character) string {
	var kept []character
	starter := -1
	for _, c := range chars {
		if last := len(kept) - 1; starter >= 0 && (last == starter || kept[last].class < c.class) {
			if pair := norm.NFC.String(kept[starter].text + c.text); utf8.RuneCountInString(pair) == 1 {
				kept[starter].text = pair
				continue
			}
		}
		if c.class == 0 {
			starter = len(kept)
		}
		kept = append(kept, c)
	}
	var b strings.Builder
	for _, c := range kept {
		b.WriteString(c.text)
	}
	return b.String()
}
