package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken    tokenKind = iota
	textToken             // what lies between tags
	symbolToken           // an operator, a bracket, or the start or end of a tag
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind tokenKind
	text string
	line int
}

var (
	tagStart = regexp.MustCompile(`\{[{%#][-+]?`)
	// Its groups are in the order of the kinds from symbolToken on.
	tagToken = regexp.MustCompile(`(?s)^(?:(//|\*\*|[=!<>]=|[-+*/%~<>=.:|,()\[\]{}])|([\pL_][\pL\d_]*)|` +
		`('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?))`)
)

type lexer struct {
	rest        string
	line        *int
	atLineStart bool
	tokens      []token
}

// lex returns the tokens of source, less comments and the white space that tags
// remove. It keeps line up to date for errors.
func lex(source string, line *int) []token {
	*line = 1
	if !utf8.ValidString(source) {
		panic(fail("the template is not UTF-8"))
	}
	if len(source) > maxSource {
		panic(fail("the template has %d bytes, and the limit is %d", len(source), maxSource))
	}
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	l := lexer{rest: strings.TrimSuffix(source, "\n"), line: line, atLineStart: true}
	for {
		at := tagStart.FindStringIndex(l.rest)
		if at == nil {
			l.emit(textToken, l.rest, len(l.rest))
			l.emit(endToken, "", 0)
			return l.tokens
		}
		open, sign := l.rest[at[0]:at[0]+2], l.rest[at[0]+2:at[1]]
		l.emit(textToken, l.trimBefore(l.rest[:at[0]], open, sign), at[1])
		switch open {
		case "{#":
			l.comment()
		case "{%":
			l.tag(open, "%}")
		default:
			l.tag(open, "}}")
		}
	}
}

func (l *lexer) emit(kind tokenKind, text string, size int) {
	if kind != textToken || text != "" {
		l.tokens = append(l.tokens, token{kind, text, *l.line})
	}
	l.skip(size)
}

func (l *lexer) skip(size int) {
	if size > 0 {
		*l.line += strings.Count(l.rest[:size], "\n")
		l.atLineStart = l.rest[size-1] == '\n'
		l.rest = l.rest[size:]
	}
}

func (l *lexer) skipSpace() { l.skip(len(l.rest) - len(strings.TrimLeftFunc(l.rest, isSpace))) }

// trimBefore applies a minus sign, or else lstrip_blocks, to the text before a tag.
func (l *lexer) trimBefore(text, open, sign string) string {
	if sign == "-" {
		return strings.TrimRightFunc(text, isSpace)
	}
	lineStart := strings.LastIndexByte(text, '\n') + 1
	indented := (lineStart > 0 || l.atLineStart) && strings.TrimFunc(text[lineStart:], isSpace) == ""
	if indented && sign != "+" && open != "{{" {
		return text[:lineStart]
	}
	return text
}

// close reads the end of a tag if it is next, and applies a minus sign, or else
// trim_blocks, to the text after it.
func (l *lexer) close(end string) bool {
	block := end != "}}"
	switch {
	case strings.HasPrefix(l.rest, "-"+end):
		l.skip(3)
		l.skipSpace()
	case block && (strings.HasPrefix(l.rest, "+"+end) || strings.HasPrefix(l.rest, end+"\n")):
		l.skip(3)
	case strings.HasPrefix(l.rest, end):
		l.skip(2)
	default:
		return false
	}
	return true
}

func (l *lexer) comment() {
	if !strings.Contains(l.rest, "#}") {
		panic(fail("a comment is not closed"))
	}
	for !l.close("#}") {
		l.skip(1)
	}
}

func (l *lexer) tag(open, end string) {
	l.emit(symbolToken, open, 0)
	for braces, first := 0, len(l.tokens); ; {
		if len(l.tokens)-first > maxTagTokens {
			panic(fail("a tag has more than %d names, values and operators", maxTagTokens))
		}
		l.skipSpace()
		if line := *l.line; braces == 0 && l.close(end) {
			l.tokens = append(l.tokens, token{symbolToken, end, line})
			return
		}
		groups := tagToken.FindStringSubmatch(l.rest)
		if groups == nil {
			panic(fail("expected %q, found %.10q", end, l.rest))
		}
		text, kind := groups[0], symbolToken
		for groups[1+kind-symbolToken] == "" {
			kind++
		}
		size := len(text)
		switch {
		case kind == stringToken:
			text = unescape(text[1 : size-1])
		case text == "{":
			braces++
		case text == "}":
			braces--
		}
		l.emit(kind, text, size)
	}
}

// unescape reads the escapes of a Python string. An unknown one stays as it is.
func unescape(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		switch c := after[0]; {
		case c == '\n':
			s = after[1:]
		case c == '\'' || c == '"':
			b.WriteByte(c)
			s = after[1:]
		case strings.IndexByte(`abfnrtvxuUN01234567\`, c) >= 0 || c >= utf8.RuneSelf:
			r, _, tail, err := strconv.UnquoteChar(s[len(before):], 0)
			if err != nil {
				panic(fail("the escape at %.10q is not supported", s[len(before):]))
			}
			b.WriteRune(r)
			s = tail
		default:
			b.WriteByte('\\')
			s = after
		}
	}
}

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1C <= r && r <= 0x1F }
