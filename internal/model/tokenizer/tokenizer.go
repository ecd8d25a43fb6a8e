// Package tokenizer turns conversations into text and text into tokens, as
// transformers' AutoTokenizer does for a model folder.
//
// [Tokenizer.Render] runs the model's own chat template. [Tokenizer.Encode]
// then takes the text through four stages, keeping track of where each token
// came from:
//
//  1. Added tokens, such as <|im_end|>, are cut out whole.
//  2. The rest is normalised to NFC, if the model asks for that.
//  3. Regular expressions split it into words.
//  4. Byte-pair encoding merges the bytes of each word into tokens.
//
// The package also knows which tokens end generation ([Tokenizer.Ends]), and can
// add tools to a template that has none ([WithTools]).
//
// Encode covers the byte-level BPE of GPT-2, SmolLM, Llama 3, Qwen and Mistral's
// Tekken, and SentencePiece's BPE with byte fallback, which Gemma and the earlier
// Mistrals have. [Load] refuses any other kind of tokenizer by name.
package tokenizer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A Tokenizer is a model's vocabulary and chat template. It is safe for
// concurrent use.
type Tokenizer struct {
	files    map[string][]byte
	added    *addedTokens
	pipeline pipeline
	bpe      *bpe
	text     []string // by id
	chat     chatTemplates
	opening  []int32 // what comes before plain text; a chat template writes its own BOS

	reserved   map[int32]bool
	ends       []int32
	generation map[string]json.RawMessage // the other settings of generation_config.json
}

// A Span is the bytes [Start, End) of a text.
type Span struct{ Start, End int }

// Encode returns the tokens of text and the bytes that each came from. It adds
// no BOS or EOS. A reserved token that overlaps a literal span stays text, so
// that a message can't end its own turn; other added tokens always match.
//
// Offsets never go backwards, and include a token's leading space. Tokens that
// share a character get their own bytes of it, unless normalisation changed it:
// then each gets all of it. Invalid UTF-8 is encoded byte for byte. A byte that
// the vocabulary lacks is dropped, as in transformers.
func (t *Tokenizer) Encode(text string, literal ...Span) (ids []int32, offsets []Span) {
	return t.EncodeAt(AtStart, text, literal...)
}

// EncodeAt is [Tokenizer.Encode] for a part of a longer text. See [Tokenizer.PlaceAfter].
func (t *Tokenizer) EncodeAt(place Place, text string, literal ...Span) (ids []int32, offsets []Span) {
	const bytesPerToken = 3 // a little under what prose has
	e := encoder{
		Tokenizer: t,
		place:     place,
		literal:   literal,
		ids:       make([]int32, 0, len(text)/bytesPerToken),
		offsets:   make([]Span, 0, len(text)/bytesPerToken),
	}
	e.encode(text)
	return e.ids, e.offsets
}

// Decode returns the bytes that ids stand for, special tokens included. The
// result is invalid UTF-8 if ids start or end within a character. An id outside
// the vocabulary gives nothing, as in transformers.
func (t *Tokenizer) Decode(ids []int32) string {
	var b strings.Builder
	for _, id := range ids {
		if 0 <= id && int(id) < len(t.text) {
			b.WriteString(t.text[id])
		}
	}
	return b.String()
}

// Size returns the highest id plus one. A model's embedding may be larger.
func (t *Tokenizer) Size() int { return len(t.text) }

// Files returns the tokenizer's files as they were read, by name. The caller
// must not change their bytes.
func (t *Tokenizer) Files() map[string][]byte { return maps.Clone(t.files) }

// An encoder is the state of one call to Encode.
type encoder struct {
	*Tokenizer
	place     Place // of the text that comes next
	literal   []Span
	addedOnly bool // leave out the text between added tokens
	ids       []int32
	offsets   []Span
}

func (e *encoder) encode(text string) {
	e.cutAdded(&e.added.raw, passage{text: text}, func(raw passage) {
		if e.pipeline.nfc {
			raw = normalize(raw)
		} else if e.pipeline.prepends && e.pipeline.prefix.appliesAt(e.place) {
			raw = prepend(raw)
		}
		e.cutAdded(&e.added.normalized, raw, e.encodeWords)
	})
}

// cutAdded emits the added tokens in p, and hands what lies between to rest.
func (e *encoder) cutAdded(tokens *trie, p passage, rest func(passage)) {
	done := 0
	for token, at := range tokens.matches(p.text) {
		if e.reserved[token.ID] && e.isLiteral(p.source(at)) {
			continue
		}
		at = token.widen(p.text, at, done)
		if done < at.Start {
			rest(p.slice(done, at.Start))
		}
		e.emit(token.ID, p.source(at))
		done, e.place = at.End, afterAddedToken
	}
	if done < len(p.text) {
		rest(p.slice(done, len(p.text)))
	}
}

func (e *encoder) isLiteral(s Span) bool {
	return slices.ContainsFunc(e.literal, func(l Span) bool { return max(l.Start, s.Start) < min(l.End, s.End) })
}

func (e *encoder) encodeWords(p passage) {
	if e.addedOnly {
		return
	}
	e.pipeline.words(p.text, e.place, func(word string, at, floor int) {
		for _, piece := range e.bpe.encode(word) {
			source := p.source(Span{max(at+int(piece.start), floor), at + int(piece.end)})
			if e.bpe.characters != nil { // a prefixed space that stands alone goes with the first byte
				source.End = max(source.End, source.Start+1)
			}
			e.emit(piece.id, source)
		}
	})
}

func (e *encoder) emit(id int32, at Span) {
	e.ids = append(e.ids, id)
	e.offsets = append(e.offsets, at)
}
