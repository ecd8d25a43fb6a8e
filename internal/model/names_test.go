package model

import (
	"slices"
	"testing"
)

func TestANameThatGuidanceBeganIsHeldToItsEnd(t *testing.T) {
	const opening, ref, und, res, hip, end, quote = 0, 1, 2, 3, 4, 5, 6
	after := map[int32][]int32{opening: {ref, res}, ref: {und}, res: {hip}, und: {quote}, hip: {quote}}
	// Each draw has the token that the model finds likeliest, and the one that its contrast finds least likely.
	for name, c := range map[string]struct{ likeliest, favoured, want []int32 }{
		"turned":          {[]int32{ref, end, end, end}, []int32{res, end, end, ref}, []int32{res, hip, quote, end}},
		"the model's own": {[]int32{res, end, end}, []int32{res, hip, hip}, []int32{res, end, end}},
		"no name":         {[]int32{end, end}, []int32{res, res}, []int32{end, end}},
		"a second call": {[]int32{ref, end, end, opening, res, end}, []int32{res, end, end, end, res, hip},
			[]int32{res, hip, quote, opening, res, end}},
	} {
		names := &Names{Next: func(text []int32) []int32 { return after[text[len(text)-1]] }}
		r := &reply{Request: Request{Guidance: Guidance{Strength: 4, Among: names}}, read: []int32{opening}}
		for i, likeliest := range c.likeliest {
			own, contrast := make([]float32, quote+1), make([]float32, quote+1)
			own[likeliest], contrast[c.favoured[i]] = 1, -10
			own[hip] = -20 // far under the floor
			guided := r.guide([]candidates{{logits: own}, {logits: contrast}})
			token := int32(slices.Index(guided.logits, slices.Max(guided.logits)))
			if guided.tokens != nil {
				token = guided.tokens[token]
			}
			r.read = append(r.read, token)
		}
		if !slices.Equal(r.read[1:], c.want) {
			t.Errorf("%s: wrote %v, want %v", name, r.read[1:], c.want)
		}
	}
}
