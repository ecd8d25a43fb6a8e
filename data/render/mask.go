package render

import (
	"slices"
	"strings"

	"github.com/heed/heed/data"
)

// This file renders responses of which only a part is trained: see [data.Turn.Masked].

// placeMasks finds on the page what is masked in a response, whose pieces are those placed. A prefill counts as prompt.
func (r *Renderer) placeMasks(at *response, p passage, written string, placed []placed, prefilled bool) {
	text := joined(p.parts)
	locate := func(x int) int {
		if x == 0 {
			return at.Start
		}
		onPage, inText := at.Start, 0 // the end of the last piece before x
		for _, piece := range placed {
			switch {
			case piece.offset < 0:
			case x <= piece.offset && strings.HasSuffix(written[onPage:piece.Start], text[x:piece.offset]):
				return piece.Start - (piece.offset - x)
			case x <= piece.offset+len(piece.text): // here too if the template changed the white space before the piece
				return min(piece.Start+max(0, x-piece.offset), piece.End)
			default:
				onPage, inText = piece.End, piece.offset+len(piece.text)
			}
		}
		if strings.HasPrefix(written[onPage:], text[inText:x]) {
			return onPage + x - inText
		}
		return onPage
	}
	for _, x := range p.masked {
		if prefilled && x.Start == 0 {
			if f, _ := r.frame(); f.trims { // so the prompt at play would not end in white space
				x.End = len(strings.TrimRight(text[:x.End], blanks))
			}
			at.promptEnd = locate(x.End)
		}
		at.masked = append(at.masked, data.Extent{Start: locate(x.Start), End: locate(x.End)})
	}
}

// unmasked splits a step's tokens into the stretches that are trained. A token goes with its text, not with its leading space.
func (t *tagger) unmasked(trained data.Span, masked []data.Extent) (stretches []data.Span) {
	for i := trained.Start; i < trained.End; i++ {
		token := data.Extent(t.offsets[i])
		if text := data.Trimmed(t.text, token); text.Start < text.End {
			token = text
		}
		switch last := len(stretches) - 1; {
		case slices.ContainsFunc(masked, func(x data.Extent) bool { return max(x.Start, token.Start) < min(x.End, token.End) }):
		case last >= 0 && stretches[last].End == i:
			stretches[last].End++
		default:
			stretches = append(stretches, data.Span{Start: i, End: i + 1})
		}
	}
	return stretches
}

// narrowed returns the step with only one of the stretches, and the others. A step is one span, so it keeps the stretch
// that has most of its action, or else the longest.
func narrowed(step data.Step, stretches []data.Span) (data.Step, []data.Span) {
	common := func(a, b data.Span) int { return max(0, min(a.End, b.End)-max(a.Start, b.Start)) }
	kept := slices.MaxFunc(stretches, func(a, b data.Span) int {
		if more := common(a, step.Action) - common(b, step.Action); more != 0 {
			return more
		}
		return a.Len() - b.Len()
	})
	within := func(s data.Span) data.Span {
		if common(s, kept) == 0 {
			return kept
		}
		return data.Span{Start: max(s.Start, kept.Start), End: min(s.End, kept.End)}
	}
	step.Trained, step.Ratio, step.Action = kept, within(step.Ratio), within(step.Action)
	return step, slices.DeleteFunc(stretches, func(s data.Span) bool { return s == kept })
}

// addStretches adds a step of [data.NoResponse] for each stretch that masks have parted from its response's step.
func addStretches(s *data.Sequence, stretches []data.Span) {
	for _, stretch := range stretches {
		i, _ := slices.BinarySearchFunc(s.Steps, stretch.Start, func(step data.Step, start int) int { return step.Trained.Start - start })
		s.Steps = slices.Insert(s.Steps, i, data.Step{Index: data.NoResponse, Trained: stretch})
		s.Fresh = slices.Insert(s.Fresh, i, stretch.Start)
	}
}
