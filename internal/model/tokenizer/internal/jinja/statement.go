package jinja

import (
	"slices"
	"strings"
)

// A statement writes to its scope's output, and says how its loop goes on.
type statement func(*scope) flow

type flow int

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

type parser struct {
	tokens      []token
	line, depth int
	inLoop      bool
}

func (p *parser) next() token {
	t := p.tokens[0]
	p.line = t.line
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// at reports whether the next token is one of these names or symbols.
func (p *parser) at(texts ...string) bool { return p.tokens[0].is(texts...) }

func (t token) is(texts ...string) bool {
	return (t.kind == nameToken || t.kind == symbolToken) && slices.Contains(texts, t.text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if t := p.next(); !t.is(text) {
		panic(fail("expected %q, found %q", text, t.text))
	}
}

func (p *parser) name() string {
	t := p.next()
	if t.kind != nameToken {
		panic(fail("expected a name, found %q", t.text))
	}
	return t.text
}

// body parses up to the name of one of the tags that may end it, or with none
// to the end of the template.
func (p *parser) body(ends ...string) (body statement, end string) {
	defer nest(&p.depth)()
	var statements []statement
	var lines []int
	body = func(s *scope) flow {
		for i, run := range statements {
			s.line = lines[i]
			s.spend(step)
			if f := run(s); f != proceed {
				return f
			}
		}
		return proceed
	}
	for {
		t := p.next()
		var parsed statement
		switch {
		case t.kind == endToken && len(ends) > 0:
			panic(fail("{%% %s %%} is missing", ends[0]))
		case t.kind == endToken:
			return body, ""
		case t.kind == textToken:
			parsed = output(constant(t.text))
		case t.text == "{{":
			parsed = output(p.tuple(p.expression))
			p.expect("}}")
		case p.at(ends...):
			return body, p.name()
		default:
			parsed = p.tag()
			p.expect("%}")
		}
		statements, lines = append(statements, parsed), append(lines, t.line)
	}
}

// block parses the end of an opening tag, and the body after it.
func (p *parser) block(inLoop bool, ends ...string) (body statement, end string) {
	p.expect("%}")
	defer func(outer bool) { p.inLoop = outer }(p.inLoop)
	p.inLoop = inLoop
	return p.body(ends...)
}

func output(value expression) statement {
	return func(s *scope) flow {
		text := s.str(value(s))
		s.spend(2 * len(text)) // the builder grows ahead of its text
		s.out.WriteString(text)
		return proceed
	}
}

func nothing(*scope) flow { return proceed }

// tag parses a statement, up to the %} of its last tag.
func (p *parser) tag() statement {
	switch name := p.name(); {
	case name == "if":
		return p.ifTag()
	case name == "for":
		return p.forTag()
	case name == "set":
		return p.setTag()
	case name == "macro":
		return p.macroTag()
	case name == "generation":
		body, _ := p.block(false, "endgeneration")
		return func(s *scope) flow { return body(s.child()) }
	case name == "break" && p.inLoop:
		return func(*scope) flow { return breakLoop }
	case name == "continue" && p.inLoop:
		return func(*scope) flow { return continueLoop }
	case strings.HasPrefix(name, "end") || slices.Contains([]string{"else", "elif", "break", "continue"}, name):
		panic(fail("unexpected {%% %s %%}", name))
	default:
		panic(fail("the tag %q is not supported", name))
	}
}

func (p *parser) ifTag() statement {
	defer nest(&p.depth)()
	line, condition := p.line, p.tuple(p.or)
	then, end := p.block(p.inLoop, "endif", "elif", "else")
	otherwise := nothing
	switch end {
	case "elif":
		otherwise = p.ifTag()
	case "else":
		otherwise, _ = p.block(p.inLoop, "endif")
	}
	return func(s *scope) flow {
		if s.line = line; truth(condition(s)) {
			return then(s)
		}
		return otherwise(s)
	}
}

func (p *parser) forTag() statement {
	assign := p.target()
	p.expect("in")
	source := p.tuple(p.or)
	var keep expression
	if p.accept("if") {
		keep = p.expression()
	}
	body, end := p.block(true, "endfor", "else")
	otherwise := nothing
	if end == "else" {
		otherwise, _ = p.block(p.inLoop, "endfor")
	}
	return func(s *scope) flow {
		// Items are filtered only as they are needed, since the body may change the filter's mind.
		l := &loop{pending: s.iterate(source(s)), keep: func(item any) bool {
			if keep == nil {
				return true
			}
			defer nest(&s.depth)() // the filter can reach this loop through a namespace
			inner := s.child()
			assign(inner, item)
			return truth(keep(inner))
		}}
		completed := false // as in Jinja, else runs unless some round reached its end
		for ; l.has(l.index); l.index++ {
			inner := s.child()
			s.set(&inner.locals, "loop", l)
			assign(inner, l.items[l.index])
			f := body(inner)
			if f == breakLoop {
				break
			}
			completed = completed || f == proceed
		}
		if completed {
			return proceed
		}
		return otherwise(s.child())
	}
}

// target parses a name, or several to unpack into.
func (p *parser) target() (assign func(*scope, any)) {
	parenthesized := p.accept("(")
	names := []string{p.name()}
	for p.accept(",") {
		names = append(names, p.name())
	}
	if parenthesized {
		p.expect(")")
	}
	return func(s *scope, value any) {
		if len(names) == 1 {
			s.set(&s.locals, names[0], value)
			return
		}
		items := s.iterate(value)
		if len(items) != len(names) {
			panic(fail("can't unpack %d values into %d names", len(items), len(names)))
		}
		for i, name := range names {
			s.set(&s.locals, name, items[i])
		}
	}
}

func (p *parser) setTag() statement {
	var assign func(*scope, any)
	if p.tokens[0].kind == nameToken && p.tokens[1].is(".") {
		owner := p.name()
		p.expect(".")
		field := p.name()
		assign = func(s *scope, value any) { s.set(&as[*namespace](s.lookup(owner)).Dict, field, value) }
	} else {
		assign = p.target()
	}
	var value expression
	if p.accept("=") {
		value = p.tuple(p.expression)
	} else {
		body, _ := p.block(false, "endset")
		value = func(s *scope) any { return s.child().capture(body) }
	}
	return func(s *scope) flow {
		assign(s, value(s))
		return proceed
	}
}

func (p *parser) macroTag() statement {
	name := p.name()
	var names []string
	var defaults []expression
	p.expect("(")
	p.each(")", func() {
		parameter := p.name()
		fallback := constant(undefined(parameter))
		if p.accept("=") {
			fallback = p.expression()
		}
		names, defaults = append(names, parameter), append(defaults, fallback)
	})
	body, _ := p.block(false, "endmacro")
	return func(s *scope) flow {
		s.set(&s.locals, name, function(func(c call) any {
			defer nest(&s.depth)()
			line, inner := s.line, s.child()
			for i, value := range c.match(names) {
				if value == (missing{}) {
					value = defaults[i](inner)
				}
				s.set(&inner.locals, names[i], value)
			}
			text := inner.capture(body)
			s.line = line
			return text
		}))
		return proceed
	}
}

// A loop is the variable of that name within a for block.
type loop struct {
	index          int
	items, pending []any // those that passed keep, and those not yet tried
	keep           func(any) bool
}

func (l *loop) has(index int) bool {
	for index >= len(l.items) && len(l.pending) > 0 {
		item := l.pending[0]
		if l.pending = l.pending[1:]; l.keep(item) {
			l.items = append(l.items, item)
		}
	}
	return 0 <= index && index < len(l.items)
}

func (l *loop) length() int {
	l.has(len(l.items) + len(l.pending))
	return len(l.items)
}

func (l *loop) attribute(name string) any {
	neighbour := func(index int) any {
		if !l.has(index) {
			return undefined(name)
		}
		return l.items[index]
	}
	switch name {
	case "index":
		return l.index + 1
	case "index0":
		return l.index
	case "revindex":
		return l.length() - l.index
	case "revindex0":
		return l.length() - l.index - 1
	case "first":
		return l.index == 0
	case "last":
		return !l.has(l.index + 1)
	case "length":
		return l.length()
	case "previtem":
		return neighbour(l.index - 1)
	case "nextitem":
		return neighbour(l.index + 1)
	}
	panic(fail("loop.%s is not supported", name))
}
