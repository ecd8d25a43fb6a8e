package render_test

import (
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
)

func document(text string) *data.Episode {
	return &data.Episode{Document: true, Turns: []data.Turn{{Role: "user"}, {Role: "assistant", Content: text, Trained: true}}}
}

func TestPlainTextTrainsEachTokenOnceWithNoTemplate(t *testing.T) {
	const text = "go to the bed, and take the book"
	tok := tiny(t, "llama3")
	for _, given := range []string{text, "<|begin_of_text|>" + text + "<|eot_id|>"} {
		for _, limit := range []int{0, 4} {
			plan := planned(t, tok, document(given), render.Options{MaxLength: limit})
			for _, kind := range []func() ([]*data.Sequence, error){plan.Trained, plan.Everything} {
				all, err := kind()
				check(t, err)
				if got := strings.Join(targets(tok, all), ""); got != text+"<|eot_id|>" ||
					tok.Decode(all[0].IDs[:1]) != "<|begin_of_text|>" {
					t.Errorf("limit %d: trains %q of %q", limit, got, given)
				}
				if len(all) != plan.Windows || limit > 0 && len(all[0].IDs) != limit {
					t.Errorf("limit %d: %d sequences in %d windows, the first of %d tokens", limit, len(all), plan.Windows, len(all[0].IDs))
				}
			}
		}
	}
}
