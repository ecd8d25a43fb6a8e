package render

import (
	"slices"
	"sort"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
)

// tokens is tokenised text.
type tokens struct {
	ids     []int32
	offsets []tokenizer.Span
}

// overlapping gives the tokens that hold any of the bytes.
func (t tokens) overlapping(x data.Extent) data.Span {
	start := sort.Search(len(t.ids), func(i int) bool { return t.offsets[i].End > x.Start })
	end := sort.Search(len(t.ids), func(i int) bool { return t.offsets[i].Start >= x.End })
	if x.Start >= x.End {
		end = start
	}
	return data.Span{Start: start, End: max(start, end)}
}

// An encoder tokenises the pages of one episode. Its branches and windows repeat the same turns, so it
// cuts the text before each reserved token, where no token can span the cut, and remembers the segments.
type encoder struct {
	tok     *tokenizer.Tokenizer
	known   map[segment]tokens
	phrases *memo[segment, tokens] // the renderer's
	inCalls []int32                // see [CallFormat]
}

// A segment is text in which only the first special bytes may be read as reserved tokens.
type segment struct {
	text    string
	special int
	place   tokenizer.Place
}

// longestPhrase is the most bytes in a segment that is remembered beyond its episode.
const longestPhrase = 96

func (r *Renderer) newEncoder() *encoder {
	return &encoder{r.tok, map[segment]tokens{}, &r.phrases, r.CallFormat().Tokens}
}

// segment tokenises the part x of a page's text.
func (c *encoder) segment(page string, x data.Extent, special int) tokens {
	text := page[x.Start:x.End]
	key, short := segment{text: text, special: special}, len(text) <= longestPhrase
	if special == 0 { // or else it begins with a reserved token, or is only searched for those
		key.place = c.tok.PlaceAfter(page[:x.Start])
	}
	t, ok := c.known[key]
	if short && !ok {
		t, ok = c.phrases.get(key)
	}
	if ok {
		return t
	}
	t.ids, t.offsets = c.tok.EncodeAt(key.place, text, tokenizer.Span{Start: special, End: len(text)})
	if c.known[key] = t; short {
		const bytesPerToken = 20 // an id and its offsets
		c.phrases.put(segment{strings.Clone(text), special, key.place}, t, len(text)+bytesPerToken*cap(t.ids))
	}
	return t
}

// plain tokenises a whole text, in which nothing is a reserved token.
func (c *encoder) plain(text string) tokens { return c.segment(text, data.Extent{End: len(text)}, 0) }

// branch tokenises a branch. It also returns where the template wrote reserved tokens; users' text has none.
func (c *encoder) branch(b *branch) (all tokens, specials []data.Extent) {
	text, from := b.text.String(), 0
	scan := func(to int) {
		gap := c.segment(text, data.Extent{Start: from, End: to}, to-from)
		for i, id := range gap.ids {
			if c.tok.IsReserved(id) {
				specials = append(specials, data.Extent{Start: from + gap.offsets[i].Start, End: from + gap.offsets[i].End})
			}
		}
	}
	for _, piece := range b.placed {
		scan(piece.Start)
		from = piece.End
	}
	scan(len(text))

	const bytesPerToken = 3
	all = tokens{make([]int32, 0, len(text)/bytesPerToken), make([]tokenizer.Span, 0, len(text)/bytesPerToken)}
	var head data.Extent // the start of the next segment, and the reserved token there if there is one
	upTo := func(next data.Extent) {
		t := c.segment(text, data.Extent{Start: head.Start, End: next.Start}, head.End-head.Start)
		all.ids = append(all.ids, t.ids...)
		for _, at := range t.offsets {
			all.offsets = append(all.offsets, tokenizer.Span{Start: head.Start + at.Start, End: head.Start + at.End})
		}
		head = next
	}
	responses := b.responses
	for _, next := range append(specials, data.Extent{Start: len(text), End: len(text)}) {
		for near := head; len(responses) > 0 && responses[0].promptEnd < next.Start; responses = responses[1:] {
			r := responses[0]
			cut := data.Extent{Start: r.promptEnd, End: r.promptEnd}
			if cut.Start <= near.End {
				continue
			}
			if c.merges(text, near, cut.Start, min(r.End, next.Start)) {
				upTo(cut)
			}
			near = cut
		}
		upTo(next)
	}
	return all, specials
}

// merges reports whether the tokens of the segment from head up to cut change when it goes on to end. A prompt is tokenised alone at
// inference, so a response must not merge with it: after Qwen3's "<think>\n", an empty thought's "\n" would make one "\n\n".
func (c *encoder) merges(text string, head data.Extent, cut, end int) bool {
	upTo := func(end int) []int32 {
		return c.segment(text, data.Extent{Start: head.Start, End: end}, head.End-head.Start).ids
	}
	alone, whole := upTo(cut), upTo(end)
	return len(alone) > len(whole) || !slices.Equal(alone, whole[:len(alone)])
}
