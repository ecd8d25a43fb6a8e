// Package pddl reads and runs the part of PDDL that household games use: typing,
// and, or, not, exists, = and when. Costs are ignored.
//
// A [Domain] holds the rules, compiled once and shared by any number of games. A
// [Problem] numbers one game's entities in the order of their ids, so that a fact
// is one integer and sorted facts are in the order that observations list them. A
// [Solver] answers questions about a [State], with a bound on its work.
package pddl

import (
	"fmt"
	"slices"
	"strings"
)

const maxNesting = 64

// expr is a word or a parenthesised list.
type expr struct {
	word string // "" for a list
	list []expr
	line int
}

// head returns the word that opens a list, or "".
func (e expr) head() string {
	if len(e.list) == 0 {
		return ""
	}
	return e.list[0].word
}

func (e expr) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", e.line, fmt.Sprintf(format, args...))
}

// read parses text, lower-cased, as exactly one list.
func read(text string) (expr, error) {
	type opening struct{ start, line int }
	var (
		items []expr // the members of every list still open
		open  []opening
		line  = 1
	)
	text = strings.ToLower(text)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			line++
		case c <= ' ':
		case c == ';':
			for i+1 < len(text) && text[i+1] != '\n' {
				i++
			}
		case len(open) == 0 && (c != '(' || len(items) > 0):
			return expr{}, fmt.Errorf("line %d: text outside the outermost parentheses", line)
		case c == '(':
			if len(open) == maxNesting {
				return expr{}, fmt.Errorf("line %d: more than %d nested parentheses", line, maxNesting)
			}
			open = append(open, opening{len(items), line})
		case c == ')':
			o := open[len(open)-1]
			open = open[:len(open)-1]
			items = append(items[:o.start], expr{list: slices.Clone(items[o.start:]), line: o.line})
		default:
			start := i
			for i+1 < len(text) && inWord(text[i+1]) {
				i++
			}
			items = append(items, expr{word: text[start : i+1], line: line})
		}
	}
	if len(open) > 0 {
		return expr{}, fmt.Errorf("line %d: this parenthesis is never closed", open[len(open)-1].line)
	}
	if len(items) == 0 {
		return expr{}, fmt.Errorf("line %d: there is no PDDL here", line)
	}
	return items[0], nil
}

func inWord(c byte) bool { return c > ' ' && c != '(' && c != ')' && c != ';' }

// readDefinition parses "(define (KIND NAME) SECTION...)".
func readDefinition(text, kind string) (name string, sections []expr, err error) {
	e, err := read(text)
	if err != nil {
		return "", nil, err
	}
	if e.head() != "define" || len(e.list) < 2 || e.list[1].head() != kind || len(e.list[1].list) != 2 {
		return "", nil, e.errorf("expected (define (%s NAME) ...)", kind)
	}
	return e.list[1].list[1].word, e.list[2:], nil
}

// typed is one entry of a list such as "a b - t c".
type typed struct {
	expr
	typ string
}

func readTyped(list []expr) ([]typed, error) {
	out := make([]typed, 0, len(list)/3+1)
	untyped := 0 // where the entries that still wait for a type begin
	for i := 0; i < len(list); i++ {
		switch e := list[i]; {
		case e.word == "":
			return nil, e.errorf("expected a name, found a list")
		case e.word != "-":
			out = append(out, typed{e, rootType})
		case i+1 == len(list) || list[i+1].word == "":
			return nil, e.errorf(`expected a type's name after "-"`)
		default:
			i++
			for ; untyped < len(out); untyped++ {
				out[untyped].typ = list[i].word
			}
		}
	}
	return out, nil
}
