package tokenizer

import (
	"encoding/json"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is matched whole, before the text is split into words.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	SingleWord bool   `json:"single_word"` // doesn't match within a word
	LStrip     bool   `json:"lstrip"`      // swallows the white space before it
	RStrip     bool   `json:"rstrip"`      // and after it
	Normalized *bool  `json:"normalized"`  // matches normalised text; nil: unless special
}

// UnmarshalJSON also reads a bare string, which names a special token.
func (a *addedToken) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*a = addedToken{Special: true}
		return json.Unmarshal(data, &a.Content)
	}
	type fields addedToken
	return json.Unmarshal(data, (*fields)(a))
}

func (a *addedToken) isNormalized() bool {
	if a.Normalized == nil {
		return !a.Special
	}
	return *a.Normalized
}

// widen adds to a match the white space that the token swallows. The bytes
// before floor belong to an earlier token.
func (a *addedToken) widen(text string, at Span, floor int) Span {
	if a.LStrip && floor < at.Start {
		at.Start = floor + len(strings.TrimRightFunc(text[floor:at.Start], unicode.IsSpace))
	}
	if a.RStrip && floor < at.End {
		at.End = len(text) - len(strings.TrimLeftFunc(text[at.End:], unicode.IsSpace))
	}
	return Span{max(at.Start, floor), max(at.End, floor)}
}

type addedTokens struct {
	all             []addedToken
	raw, normalized trie
	special         map[int32]bool
}

func newAddedTokens(tokens []addedToken, p *pipeline) *addedTokens {
	a := &addedTokens{all: tokens, special: map[int32]bool{}}
	for _, token := range tokens {
		a.special[token.ID] = token.Special
		if token.isNormalized() {
			a.normalized.insert(p.normalized(token.Content), &token)
		} else {
			a.raw.insert(token.Content, &token)
		}
	}
	return a
}

// A trie finds added tokens in text. Its first level is an array, because
// nearly every byte of a text starts no token.
type trie [256]*trieNode

type trieNode struct {
	token *addedToken
	next  map[byte]*trieNode
}

func (t *trie) insert(text string, token *addedToken) {
	if t[text[0]] == nil {
		t[text[0]] = &trieNode{next: map[byte]*trieNode{}}
	}
	node := t[text[0]]
	for _, b := range []byte(text[1:]) {
		if node.next[b] == nil {
			node.next[b] = &trieNode{next: map[byte]*trieNode{}}
		}
		node = node.next[b]
	}
	node.token = token
}

// matches yields the leftmost, longest matches. As in tokenizers, one that
// single_word rules out still hides those that overlap it.
func (t *trie) matches(text string) iter.Seq2[*addedToken, Span] {
	return func(yield func(*addedToken, Span) bool) {
		for start := 0; start < len(text); start++ {
			if t[text[start]] == nil {
				continue
			}
			token, size := t.longest(text[start:])
			if token == nil {
				continue
			}
			at := Span{start, start + size}
			if (!token.SingleWord || standsAlone(text, at)) && !yield(token, at) {
				return
			}
			start = at.End - 1
		}
	}
}

func (t *trie) longest(text string) (token *addedToken, size int) {
	for node, i := t[text[0]], 1; node != nil; node, i = node.next[text[i]], i+1 {
		if node.token != nil {
			token, size = node.token, i
		}
		if i == len(text) {
			break
		}
	}
	return token, size
}

func standsAlone(text string, at Span) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at.Start])
	after, _ := utf8.DecodeRuneInString(text[at.End:])
	return !isWordCharacter(before) && !isWordCharacter(after)
}

// isWordCharacter is \w as Unicode's UTS #18 defines it.
func isWordCharacter(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}
