package reward

import (
	"regexp"
	"strings"
)

// conclusion is what a completion says after its reasoning. Reasoning that never ends leaves none.
func conclusion(completion string) string {
	const begin, end = "<think>", "</think>"
	if i := strings.LastIndex(completion, end); i >= 0 {
		completion = completion[i+len(end):]
	}
	completion, _, _ = strings.Cut(completion, begin)
	return strings.TrimSpace(completion)
}

var (
	answerTag = regexp.MustCompile(`(?s).*<answer>(.*?)</answer>`)
	box       = regexp.MustCompile(`(?s).*\\(?:boxed|fbox)\s*\{`)
	hashes    = regexp.MustCompile(`(?s).*####\s*([^\n]*)(.*)`)
)

// marked returns what text sets apart as its answer: by an answer tag, else by a box or GSM8K's ####, whichever is last.
func marked(text string) (answer string, ok bool) {
	if m := answerTag.FindStringSubmatch(text); m != nil {
		text, ok = m[1], true
	}
	if m := hashes.FindStringSubmatch(text); m != nil && m[1] != "" && !box.MatchString(m[1]+m[2]) {
		// With more text after it, it is a Markdown heading, unless it is a number.
		if _, isNumber := parseNumber(m[1]); isNumber || strings.TrimSpace(m[2]) == "" {
			return strings.TrimSpace(m[1]), true
		}
	}
	if opening := box.FindString(text); opening != "" {
		return braced(text[len(opening):]), true
	}
	return strings.TrimSpace(text), ok
}

// braced returns text up to the brace that closes one opened before it, or "" if it was cut off sooner.
func braced(text string) string {
	depth := 1
	for i, r := range text {
		switch r {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return strings.TrimSpace(text[:i])
			}
		}
	}
	return ""
}
