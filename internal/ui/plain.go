// Package ui holds what heed shows to a person: text made safe for a terminal, credentials kept out of output,
// the wording of counts, lists and sizes, and
// the difference between a wrong request, which the user must change, and a job that failed.
package ui

import (
	"strconv"
	"strings"
	"unicode"
)

// SafeText spells out control characters and direction overrides, other than newline and tab, as Go would quote them.
func SafeText(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// ShellWord quotes s, if it needs it, so that a shell reads it as one word. It is for commands that users are told to paste.
func ShellWord(s string) string {
	safe := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-./:=+,@", r)
	}
	if s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !safe(r) }) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// OneLine is [SafeText] that also spells out newlines and tabs.
func OneLine(text string) string { return lineBreaks.Replace(SafeText(text)) }
