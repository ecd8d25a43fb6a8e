package probe

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestShadeEqualsTransformers(t *testing.T) {
	g := readBackGolden(t)
	for _, family := range backFamilies {
		t.Run(family, func(t *testing.T) {
			m, tok := loadFamily(t, family)
			want, sequences := g.Models[family].Shade, g.sequences(t, tok, render.Options{})
			s, step := sequences[0], want.Step
			if len(sequences) > 1 {
				s, step = sequences[step], 0
			}
			got := golden.Must(shade(t.Context(), m, tok, "row 0", s, step))
			if strings.Join(got.Tokens, "") != want.Text || strings.Join(got.Regions, " ") != want.Regions || got.Action != want.Action ||
				len(got.Tokens) != len(want.Attention) || len(got.Attention) != len(want.Attention) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
			for i, value := range want.Attention {
				golden.Near(t, fmt.Sprint("token ", i), float64(got.Attention[i]), value, 1e-6)
			}
			if _, err := shade(t.Context(), m, tok, "row 0", s, len(s.Steps)); err == nil {
				t.Error("a step past the last was shaded")
			}
		})
	}
}

func TestACharacterGoesWholeToTheTokenInWhichItStarts(t *testing.T) {
	tok := golden.Must(tokenizer.Load(golden.Model("llama")))
	ids, _ := tok.Encode("a世🙂b")
	if got, want := tokenTexts(tok, ids), []string{"a", "世", "", "", "🙂", "", "", "", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := tokenTexts(tok, ids[2:6]); len(got) != 4 || slices.ContainsFunc(got, func(s string) bool { return s != string(utf8.RuneError) }) {
		t.Errorf("broken characters became %q", got)
	}
}

func TestPromptIsStoredUnderItsDocumentedKeys(t *testing.T) {
	got := golden.Must(json.Marshal(run.Prompt{
		Name: "n", Tokens: []string{"a"}, Regions: []string{"task"}, Attention: []float32{0.1}, Action: "go",
	}))
	if want := `{"name":"n","tokens":["a"],"regions":["task"],"attention":[0.1],"action":"go"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}
