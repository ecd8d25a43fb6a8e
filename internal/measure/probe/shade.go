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
	"github.com/heed/heed/internal/run"
)

// shade measures the attention that s.Steps[step] pays to each token of its prompt.
func shade(ctx context.Context, m *model.Model, tok *tokenizer.Tokenizer, name string, s *data.Sequence, step int) (run.Prompt, error) {
	if step < 0 || step >= len(s.Steps) {
		return run.Prompt{}, fmt.Errorf("%s: a sequence of %d steps has no step %d", name, len(s.Steps), step)
	}
	chosen := s.Steps[step]
	alone := s.Only(func(other data.Step) bool { return other == chosen }) // so that a token's node is its position
	pass, err := m.Forward(ctx, data.Pack([]*data.Sequence{alone}), model.Want{Attention: true, ByNode: true})
	if err != nil {
		return run.Prompt{}, err
	}
	action := slices.DeleteFunc(slices.Clone(s.IDs[chosen.Action.Start:chosen.Action.End]), tok.IsSpecial)
	p := run.Prompt{
		Name:   name,
		Tokens: tokenTexts(tok, s.IDs[:chosen.Trained.Start]),
		Action: strings.TrimSpace(strings.Join(tokenTexts(tok, action), "")),
	}
	for at, region := range s.Regions(step)[:len(p.Tokens)] {
		if math.IsNaN(pass.ByNode[at]) {
			return run.Prompt{}, fmt.Errorf("%s: the model's attention is not finite: its weights are broken", name)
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

// shadedSteps is how many prompts are saved with the attention on each token.
const shadedSteps = 3

// shadeFirst takes the first episodes in turn, each at a later step: the first, where all is in view, and ones with
// some history, but not so much that a page can't show it.
func shadeFirst(ctx context.Context, m *model.Model, set *Set) (prompts []run.Prompt, err error) {
	shown := map[string]bool{}
	for i := range shadedSteps {
		e := set.Examples[i%len(set.Examples)]
		sequence, step := e.True[0], 2*i
		for _, later := range e.True[1:] {
			if step < len(sequence.Steps) {
				break
			}
			sequence, step = later, step-len(sequence.Steps)
		}
		step = min(step, len(sequence.Steps)-1)
		name := fmt.Sprintf("row %d, step %d", e.Row, sequence.Steps[step].Index)
		if shown[name] {
			continue
		}
		shaded, err := shade(ctx, m, set.Tokenizer, name, sequence, step)
		if err != nil {
			return nil, err
		}
		prompts, shown[name] = append(prompts, shaded), true
	}
	return prompts, nil
}
