package tokenizer

import (
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data"
)

// IsSpecial reports whether the model's files mark id as a special token.
func (t *Tokenizer) IsSpecial(id int32) bool { return t.added.special[id] }

// IsReserved reports whether id is a special token that frames a conversation: one that the chat template writes, that ends
// generation, or that has a role such as bos_token. Other special tokens, such as those that a user added, belong to the content.
func (t *Tokenizer) IsReserved(id int32) bool { return t.reserved[id] }

// TemplateTokens lists the added tokens, special or not, that the chat template writes, that end generation, or that have a role.
func (t *Tokenizer) TemplateTokens() []int32 { return slices.Sorted(maps.Keys(t.reserved)) }

// Reserved returns how many reserved tokens text spells.
func (t *Tokenizer) Reserved(text string) int {
	return len(slices.DeleteFunc(t.addedIn(text), func(id int32) bool { return !t.reserved[id] }))
}

// addedIn returns the added tokens that text spells.
func (t *Tokenizer) addedIn(text string) []int32 {
	e := encoder{Tokenizer: t, addedOnly: true}
	e.encode(text)
	return e.ids
}

// reserve finds the reserved tokens, once the template and the ends are known.
func (t *Tokenizer) reserve() {
	texts := []string{"<|endoftext|>", "<|end_of_text|>", t.chat.plain.source} // the first two part documents in pretraining
	if t.chat.toolUse != nil {
		texts = append(texts, t.chat.toolUse.source)
	}
	for _, token := range t.chat.specials {
		texts = append(texts, token.(string))
	}
	// A template may put a token together, as in '<|' + role + '|>', and may refuse some roles.
	for _, roles := range []string{"user assistant", "system user", "user assistant tool"} {
		var chat Chat
		for role := range strings.FieldsSeq(roles) {
			chat.Messages = append(chat.Messages, data.Message{Role: role, Content: "?"})
		}
		text, _ := t.Render(chat)
		texts = append(texts, text)
	}
	t.reserved = map[int32]bool{}
	for _, id := range append(t.addedIn(strings.Join(texts, "\n")), t.ends...) {
		t.reserved[id] = t.IsSpecial(id)
	}
}
