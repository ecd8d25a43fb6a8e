package perturb

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// splitWords returns the words of a task, case-folded and without its final punctuation.
func splitWords(task string) []string {
	text := norm.NFC.String(cases.Fold().String(task))
	// Only marks that end a sentence go: "C#" and "50%" keep their meaning.
	text = strings.TrimRightFunc(text, func(r rune) bool {
		return isSpace(r) || r == '…' || unicode.Is(unicode.Terminal_Punctuation, r)
	})

	words := make([]string, 0, strings.Count(text, " ")+1)
	start := 0     // of the word in hand
	alone := false // the word in hand is one character of an unspaced script
	end := func(at, next int) {
		if at > start {
			words = append(words, text[start:at])
		}
		start = next
	}
	for i, r := range text {
		switch {
		case isSpace(r):
			end(i, i+len(string(r)))
			alone = false
		case r > unicode.MaxASCII && unicode.IsMark(r): // stays with its letter
		case alone || isUnspaced(r):
			end(i, i)
			alone = isUnspaced(r)
		}
	}
	end(len(text), len(text))
	return words
}

// isSpace includes the zero-width space, which may part Thai and Khmer words.
func isSpace(r rune) bool {
	return unicode.IsSpace(r) || r == '\u200b'
}

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan)
}
