package tokenizer

import (
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// dialect finds what regexp2 accepts but reads otherwise than Oniguruma, which
// tokenizers uses: anchors, word and hex classes, nested sets, flags other than
// i, and an interval that is open below or repeated.
var dialect = regexp.MustCompile(`(^|[^\[\\])\^|(^|[^\\])\$($|[|)])|\\[wWbBhH]|&&|\[\[|\(\?[a-hj-z]|\{,|\d,?\}\+`)

// A splitter cuts text before and after each match of a regular expression.
// Tokenizers' patterns look ahead, which the standard library's regexp can't.
type splitter struct{ re *regexp2.Regexp }

func newSplitter(pattern string) (*splitter, error) {
	if construct := dialect.FindString(pattern); construct != "" {
		return nil, unsupported("the construct %q", construct)
	}
	re, err := regexp2.Compile(pattern, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, unsupported("its syntax (%q)", err)
	}
	return &splitter{re}, nil
}

// split calls yield with each match and each stretch between matches. An
// invalid byte counts as a symbol.
func (s *splitter) split(text string, yield func(Span)) {
	runes, bytes := 0, 0 // how much has been yielded
	cut := func(at int) {
		start := bytes
		for ; runes < at; runes++ {
			_, size := utf8.DecodeRuneInString(text[bytes:])
			bytes += size
		}
		if start < bytes {
			yield(Span{start, bytes})
		}
	}
	input := []rune(text)
	for i, r := range input {
		if r >= utf8.RuneSelf {
			input[i] = standIn(r)
		}
	}
	// The only errors are a timeout and a full stack, and neither has a limit here.
	_ = s.re.FindRunesMatches(input, 0, func(m regexp2.MatchView) bool {
		at, length, _ := m.GroupRange(0)
		cut(at)
		cut(at + length)
		return true
	})
	cut(len(input))
}

// Go's tables are Unicode 15.0's and Oniguruma's are 16.0's, which add these.
var (
	newLetters = [][2]rune{
		{0x1C89, 0x1C8A}, {0xA7CB, 0xA7CD}, {0xA7DA, 0xA7DC}, {0x105C0, 0x105F3}, {0x10D4A, 0x10D65},
		{0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E},
		{0x11390, 0x113B5}, {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
		{0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C}, {0x18CFF, 0x18CFF}, {0x1E5D0, 0x1E5ED},
		{0x1E5F0, 0x1E5F0}, {0x2EBF0, 0x2EE5D},
	}
	newDigits = [][2]rune{
		{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x16130, 0x16139}, {0x16D70, 0x16D79},
		{0x1CCF0, 0x1CCF9}, {0x1E5F1, 0x1E5FA},
	}
)

// standIn returns r, or an old character of its kind if it is too new for Go.
func standIn(r rune) rune {
	holds := func(span [2]rune) bool { return span[0] <= r && r <= span[1] }
	switch {
	case slices.ContainsFunc(newLetters, holds):
		return '\u05D0' // Hebrew alef
	case slices.ContainsFunc(newDigits, holds):
		return '\u0660' // Arabic-Indic zero
	}
	return r
}
