package tokenizer

import (
	"slices"
	"strings"
)

// EncodeDocument returns the tokens of plain text as TRL trains it: after any BOS that the tokenizer adds, and with the
// eos_token at its end. Neither is added to a text that has it.
func (t *Tokenizer) EncodeDocument(text string) []int32 {
	if eos, _ := t.chat.specials["eos_token"].(string); !strings.HasSuffix(text, eos) {
		text += eos
	}
	ids, _ := t.Encode(text)
	if len(ids) >= len(t.opening) && slices.Equal(ids[:len(t.opening)], t.opening) {
		return ids
	}
	return slices.Concat(t.opening, ids)
}

// postProcessorSpec is the stage of tokenizer.json that adds special tokens to a text, or a sequence of such stages.
type postProcessorSpec struct {
	Processors    []postProcessorSpec
	Single        []struct{ SpecialToken *struct{ ID string } }
	SpecialTokens map[string]struct{ IDs []int32 } `json:"special_tokens"`
}

// opening returns the tokens that the stage puts before a text.
func (p postProcessorSpec) opening() (ids []int32) {
	for _, inner := range p.Processors {
		ids = append(inner.opening(), ids...)
	}
	for _, item := range p.Single {
		if item.SpecialToken == nil { // the text itself
			break
		}
		ids = append(ids, p.SpecialTokens[item.SpecialToken.ID].IDs...)
	}
	return ids
}
