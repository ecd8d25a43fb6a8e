package tokenizer

import (
	"fmt"
	"strings"
)

// The patterns with which these families split text into words.
const (
	GPT2Words   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	Qwen2Words  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	Llama3Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	TekkenWords = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|` +
		`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|` +
		`\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// A stageSpec is a normalizer, pre-tokenizer or decoder of tokenizer.json.
type stageSpec struct {
	Type          string      `json:"type"`
	Normalizers   []stageSpec `json:"normalizers"`
	PreTokenizers []stageSpec `json:"pretokenizers"`
	Decoders      []stageSpec `json:"decoders"`

	AddPrefixSpace   *bool       `json:"add_prefix_space"`  // ByteLevel and Metaspace
	UseRegex         *bool       `json:"use_regex"`         // ByteLevel; nil means true
	IndividualDigits bool        `json:"individual_digits"` // Digits
	Pattern          patternSpec `json:"pattern"`           // Split and Replace
	Behavior         string      `json:"behavior"`          // Split
	Invert           bool        `json:"invert"`            // Split
	Content          string      `json:"content"`           // Replace
	Prepend          string      `json:"prepend"`           // Prepend
	Replacement      string      `json:"replacement"`       // Metaspace
	PrependScheme    Prefix      `json:"prepend_scheme"`    // Metaspace
	Split            *bool       `json:"split"`             // Metaspace; nil means true
}

type patternSpec struct{ Regex, String string }

// flatten returns the stages in order, with each Sequence opened.
func (s *stageSpec) flatten() []stageSpec {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []stageSpec{*s}
	}
	var stages []stageSpec
	for _, children := range [][]stageSpec{s.Normalizers, s.PreTokenizers, s.Decoders} {
		for _, child := range children {
			stages = append(stages, child.flatten()...)
		}
	}
	return stages
}

// A pipeline is what happens to text between added tokens before it is merged.
type pipeline struct {
	nfc         bool
	splitters   []*splitter // each splits the parts that the one before made
	prefixSpace bool        // then each part gets a leading space if it has none
	last        *splitter   // and is split once more, if this is set

	// These are SentencePiece's.
	prefix      Prefix
	prepends    bool // the normalizer adds that space, even before another
	marksSpaces bool // the normalizer, and not the pre-tokenizer, marks spaces
}

// normalized is an added token's text as the normalizer leaves it.
func (p *pipeline) normalized(text string) string {
	if p.nfc {
		text = normalize(passage{text: text}).text
	}
	if p.marksSpaces {
		text = strings.ReplaceAll(text, spaceMark, " ")
	}
	if p.prepends {
		text = " " + text
	}
	return text
}

func newPipeline(spec *tokenizerSpec) (pipeline, error) {
	if spec.Model.ByteFallback {
		return newPiecePipeline(spec)
	}
	p := pipeline{prefix: PrefixNever}
	for _, stage := range spec.Normalizer.flatten() {
		if stage.Type != "NFC" {
			return p, unsupported("the normalizer %q", stage.Type)
		}
		p.nfc = true
	}
	byteLevel := false
	for _, stage := range spec.PreTokenizer.flatten() {
		if byteLevel {
			return p, unsupported("the pre-tokenizer %q after ByteLevel", stage.Type)
		}
		byteLevel = stage.Type == "ByteLevel"
		if err := p.add(stage); err != nil {
			return p, err
		}
	}
	if !byteLevel {
		return p, unsupported("BPE without a ByteLevel pre-tokenizer or byte_fallback")
	}
	for _, stage := range spec.Decoder.flatten() {
		if stage.Type != "ByteLevel" {
			return p, unsupported("the decoder %q", stage.Type)
		}
	}
	return p, nil
}

func (p *pipeline) add(stage stageSpec) (err error) {
	var pattern string
	switch {
	case stage.Type == "ByteLevel":
		p.prefixSpace = stage.AddPrefixSpace != nil && *stage.AddPrefixSpace
		if stage.UseRegex == nil || *stage.UseRegex {
			p.last, err = newSplitter(GPT2Words)
		}
		return err
	case stage.Type == "Digits" && stage.IndividualDigits:
		pattern = `\p{N}`
	case stage.Type == "Digits":
		pattern = `\p{N}+`
	case stage.Type != "Split":
		return unsupported("the pre-tokenizer %q", stage.Type)
	case stage.Behavior != "Isolated":
		return unsupported("Split with behavior %q", stage.Behavior)
	case stage.Invert:
		return unsupported("Split with invert")
	case stage.Pattern.Regex == "":
		return unsupported("Split with the String pattern %q", stage.Pattern.String)
	default:
		pattern = stage.Pattern.Regex
	}
	s, err := newSplitter(pattern)
	if err != nil {
		return fmt.Errorf("the Split pattern %q: %w", pattern, err)
	}
	p.splitters = append(p.splitters, s)
	return nil
}

// words calls yield with each word of text and its position. A word's first
// byte lies before floor if it is a space that text doesn't have.
func (p *pipeline) words(text string, place Place, yield func(word string, at, floor int)) {
	prefixed := p.prefixSpace || !p.prepends && p.prefix.appliesAt(place) && !strings.HasPrefix(text, spaceMark)
	splitInTurn(p.splitters, text, 0, func(part string, floor int) {
		at := floor
		if prefixed && !strings.HasPrefix(part, " ") {
			part, at = " "+part, at-1
		}
		if p.last == nil {
			yield(part, at, floor)
			return
		}
		p.last.split(part, func(s Span) { yield(part[s.Start:s.End], at+s.Start, floor) })
	})
}

func splitInTurn(splitters []*splitter, text string, at int, yield func(part string, at int)) {
	if len(splitters) == 0 {
		yield(text, at)
		return
	}
	splitters[0].split(text, func(s Span) { splitInTurn(splitters[1:], text[s.Start:s.End], at+s.Start, yield) })
}
