package probe

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
)

// Prompt is one step's prompt, with an entry in each list for each of its tokens.
type Prompt struct {
	Name string `json:"name"`
	// Tokens join to the prompt's text. A character goes whole to the token in which it starts, so a token may be empty.
	Tokens  []string `json:"tokens"`
	Regions []string `json:"regions"`
	// Attention is a mean over layers, heads and the step's queries. What it lacks of 1 is on the response so far.
	Attention []float32 `json:"attention"`
	Action    string    `json:"action"` // the recorded one, which the queries predict
}

// Shade measures the attention that s.Steps[step] pays to each token of its prompt.
func Shade(ctx context.Context, m *model.Model, tok *tokenizer.Tokenizer, name string, s *data.Sequence, step int) (Prompt, error) {
	if step < 0 || step >= len(s.Steps) {
		return Prompt{}, fmt.Errorf("%s: a sequence of %d steps has no step %d", name, len(s.Steps), step)
	}
	chosen := s.Steps[step]
	alone := s.Only(func(other data.Step) bool { return other == chosen }) // so that a token's node is its position
	pass, err := m.Forward(ctx, data.Pack([]*data.Sequence{alone}), model.Want{Attention: true, ByNode: true})
	if err != nil {
		return Prompt{}, err
	}
	action := slices.DeleteFunc(slices.Clone(s.IDs[chosen.Action.Start:chosen.Action.End]), tok.IsSpecial)
	p := Prompt{
		Name:   name,
		Tokens: tokenTexts(tok, s.IDs[:chosen.Trained.Start]),
		Action: strings.TrimSpace(strings.Join(tokenTexts(tok, action), "")),
	}
	for at, region := range s.Regions(step)[:len(p.Tokens)] {
		if math.IsNaN(pass.ByNode[at]) {
			return Prompt{}, fmt.Errorf("%s: the model's attention is not finite: its weights are broken", name)
		}
		p.Regions, p.Attention = append(p.Regions, region.String()), append(p.Attention, float32(pass.ByNode[at]))
	}
	return p, nil
}

// tokenTexts gives each token the characters that start in it. A byte that is part of none becomes U+FFFD.
func tokenTexts(tok *tokenizer.Tokenizer, ids []int32) []string {
	texts, text, at, end := make([]string, len(ids)), tok.Decode(ids), 0, 0
	for i := range ids {
		for end += len(tok.Decode(ids[i : i+1])); at < end; {
			r, size := utf8.DecodeRuneInString(text[at:])
			texts[i], at = texts[i]+string(r), at+size
		}
	}
	return texts
}
