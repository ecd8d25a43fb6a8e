// Package jinja runs the part of Jinja that chat templates use, in the
// environment that transformers sets up: trim_blocks, lstrip_blocks, loop
// controls, generation blocks, raise_exception and its own tojson.
//
// One stray newline in a prompt trains a model on text that it will never see
// again, so the rule here is Python's result or an error. Values print, compare
// and fail as Python's do, and a tag, filter, test or method that is missing is
// refused by name. Jinja libraries for Go guess instead: they print None as
// nothing, add it to strings, and trim other white space than Jinja does.
//
// [Parse] cuts the source into tokens and compiles them straight to closures.
// Within the package an error is a panic with a failure, which Parse and Render
// recover. A template can reach nothing but its variables, and whatever reads or
// makes a value pays a meter first.
package jinja

import (
	"fmt"
	"strings"
)

// A Template is safe for concurrent use.
type Template struct{ body statement }

// Parse compiles a template.
func Parse(source string) (t *Template, err error) {
	p := &parser{}
	defer catch(&err, &p.line)
	p.tokens = lex(source, &p.line)
	body, _ := p.body()
	return &Template{body}, nil
}

// Render runs the template. Each variable is nil, a bool, an int, a float64, a
// string, a []any or a *Dict of such values; none of them is changed.
func (t *Template) Render(variables map[string]any) (text string, err error) {
	r := &render{meter: newMeter(variables), variables: variables}
	defer catch(&err, &r.line)
	return (&scope{render: r}).capture(t.body), nil
}

type failure string

func fail(format string, args ...any) failure { return failure(fmt.Sprintf(format, args...)) }

func catch(err *error, line *int) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %s", *line, r)
	default:
		panic(r)
	}
}

// A render is the state of one call to Render.
type render struct {
	*meter
	variables map[string]any
	out       *strings.Builder
	line      int
}

// A scope holds what the template, a macro or one round of a loop has set.
type scope struct {
	*render
	parent *scope
	locals Dict
}

func (s *scope) child() *scope {
	s.spend(2 * step)
	return &scope{render: s.render, parent: s}
}

func (s *scope) lookup(name string) any {
	for in := s; in != nil; in = in.parent {
		if v, ok := s.get(&in.locals, name); ok {
			return v
		}
	}
	if v, ok := s.variables[name]; ok {
		return v
	}
	return s.global(name)
}

// capture returns what body writes.
func (s *scope) capture(body statement) string {
	outer, inner := s.out, &strings.Builder{}
	s.out = inner
	body(s)
	s.out = outer
	return inner.String()
}
