package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// SentencePiece's BPE, as tokenizer.json has it for Gemma, Mistral and Llama 2, merges characters and not bytes.
// A character that the vocabulary lacks falls back on tokens such as <0xE6>, one for each of its bytes.
//
// Its vocabulary writes a space as spaceMark. Text keeps its spaces here, so that offsets stay the text's own,
// and the mark's token stands for both characters.
const spaceMark = "▁"

// A Prefix says which stretches of text a SentencePiece tokenizer puts a space before.
type Prefix string

// These are transformers' values of prepend_scheme.
const (
	PrefixNever  Prefix = "never"
	PrefixFirst  Prefix = "first"  // the one that a text begins with
	PrefixAlways Prefix = "always" // also each that follows an added token
)

// A Place is where in a longer text a part of it lies, as far as that changes the part's tokens.
type Place int

// The places.
const (
	AtStart Place = iota
	afterAddedToken
	withinText
)

// PlaceAfter is the place of what follows that text.
func (t *Tokenizer) PlaceAfter(text string) Place {
	if text == "" || t.pipeline.prefix == PrefixNever {
		return AtStart
	}
	const longestToken = 128
	e := encoder{Tokenizer: t, addedOnly: true}
	text = text[max(0, len(text)-longestToken):]
	if e.encode(text); len(e.ids) > 0 && e.offsets[len(e.ids)-1].End == len(text) {
		return afterAddedToken
	}
	return withinText
}

// DecodeAt is [Tokenizer.Decode], less the space that [Tokenizer.EncodeAt] would have put before text at that place.
func (t *Tokenizer) DecodeAt(place Place, ids []int32) string {
	if t.pipeline.prefix.appliesAt(place) {
		return strings.TrimPrefix(t.Decode(ids), " ")
	}
	return t.Decode(ids)
}

func (p Prefix) appliesAt(place Place) bool {
	return p == PrefixAlways && place != withinText || p == PrefixFirst && place == AtStart
}

// prepend puts a space, which comes from no byte of the text, before a passage that has no edits yet.
func prepend(p passage) passage {
	return passage{" " + p.text, p.at, []edit{{Span{p.at, p.at}, Span{p.at, p.at + 1}}}}
}

// newPiecePipeline reads the stages of a tokenizer that falls back on bytes. Older files mark spaces in
// a normalizer, and newer ones in the pre-tokenizer Metaspace.
func newPiecePipeline(spec *tokenizerSpec) (p pipeline, err error) {
	p.prefix = PrefixNever
	for _, stage := range spec.Normalizer.flatten() {
		switch {
		case stage.Type == "Prepend" && stage.Prepend == spaceMark && !p.prepends:
			p.prefix, p.prepends = PrefixAlways, true
		case stage.Type == "Replace" && stage.Pattern.String == " " && stage.Content == spaceMark:
			p.marksSpaces = true
		default:
			return p, unsupported("the normalizer %q with byte_fallback", stage.Type)
		}
	}
	marked := p.marksSpaces
	for _, stage := range spec.PreTokenizer.flatten() {
		switch {
		case stage.Type == "Split" && stage.Pattern.String == " " && !stage.Invert && marked: // it finds no space left
		case stage.Type == "Metaspace" && stage.Replacement == spaceMark && !marked && !p.prepends:
			if marked, p.prefix = true, stage.prefix(); !slices.Contains([]Prefix{PrefixNever, PrefixFirst, PrefixAlways}, p.prefix) {
				return p, unsupported("the prepend_scheme %q", p.prefix)
			}
			if stage.Split == nil || *stage.Split {
				p.last, err = newSplitter("[ " + spaceMark + "][^ " + spaceMark + "]*")
			}
		default:
			return p, unsupported("the pre-tokenizer %q with byte_fallback", stage.Type)
		}
	}
	if !marked {
		return p, unsupported("byte_fallback without %s for a space", spaceMark)
	}
	for _, stage := range spec.Decoder.flatten() {
		if !slices.Contains([]string{"Replace", "ByteFallback", "Fuse", "Strip", "Metaspace"}, stage.Type) {
			return p, unsupported("the decoder %q with byte_fallback", stage.Type)
		}
	}
	return p, err
}

// prefix is a Metaspace's. Older files have only add_prefix_space.
func (s stageSpec) prefix() Prefix {
	switch {
	case s.AddPrefixSpace != nil && !*s.AddPrefixSpace:
		return PrefixNever
	case s.PrependScheme == "":
		return PrefixAlways
	}
	return s.PrependScheme
}

func byteToken(b byte) string { return fmt.Sprintf("<0x%02X>", b) }

// byteOfToken undoes byteToken.
var byteOfToken = func() map[string]byte {
	bytes := map[string]byte{}
	for b := range 256 {
		bytes[byteToken(byte(b))] = byte(b)
	}
	return bytes
}()

// pieceText is the text that a token stands for.
func pieceText(token string) string {
	if b, ok := byteOfToken[token]; ok {
		return string([]byte{b})
	}
	return strings.ReplaceAll(token, spaceMark, " ")
}

// readCharacters finds the tokens of single characters, and of the bytes that the others fall back on.
func (b *bpe) readCharacters(vocab map[string]int32) error {
	b.characters = map[string]int32{}
	for token, id := range vocab {
		if utf8.RuneCountInString(token) == 1 {
			b.characters[token] = id
		}
	}
	var ok bool
	if b.characters[" "], ok = vocab[spaceMark]; !ok {
		return fmt.Errorf("the vocabulary has no token %s for a space", spaceMark)
	}
	for i := range b.bytes {
		if b.bytes[i], ok = vocab[byteToken(byte(i))]; ok {
			continue
		}
		if b.bytes[i], ok = b.characters[string([]byte{byte(i)})]; !ok { // Gemma has the tab in place of <0x09>
			return unsupported("byte_fallback without the token %s", byteToken(byte(i)))
		}
	}
	return nil
}

// spellCharacters returns a token for each character of a word, or for each of its bytes.
func (b *bpe) spellCharacters(word string) []piece {
	pieces := make([]piece, 0, len(word))
	for start := 0; start < len(word); {
		_, size := utf8.DecodeRuneInString(word[start:])
		id, ok := b.characters[word[start:start+size]]
		if !ok { // the rest of its bytes begin no character, so they come here too
			id, size = b.bytes[word[start]], 1
		}
		pieces, start = append(pieces, piece{id, int32(start), int32(start + size)}), start+size
	}
	return pieces
}
