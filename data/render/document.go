package render

import (
	"slices"

	"github.com/heed/heed/data"
)

// document tokenises an episode of plain text, which takes no chat template. Every token but the first is trained, so a text
// over the length limit is cut into sequences that each begin with the last token of the one before.
func (r *Renderer) document(e *data.Episode) (sequences []*data.Sequence) {
	ids := r.tok.EncodeDocument(e.Turns[len(e.Turns)-1].Content)
	for len(ids) > 1 {
		n := len(ids)
		if limit := r.options.MaxLength; limit > 0 {
			n = min(n, max(limit, 2))
		}
		all := data.Span{Start: 1, End: n}
		sequences = append(sequences, &data.Sequence{
			IDs: ids[:n:n], Steps: []data.Step{{Trained: all, Ratio: all, Action: all}},
			Labels: slices.Repeat([]data.Label{data.TemplateLabel}, n), Fresh: []int{0},
		})
		ids = ids[n-1:]
	}
	return sequences
}
