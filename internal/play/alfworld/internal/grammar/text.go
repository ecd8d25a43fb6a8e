package grammar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// text compiles the right-hand side of a rule, or a template.
func (c *compiler) text(text, where string) ([]piece, error) {
	var pieces []piece
	for s := (&scanner{rest: text}); s.rest != ""; {
		var p piece
		var err error
		switch {
		case s.rest[0] == '#':
			p, err = c.reference(s)
		case s.rest[0] == '{':
			s.advance(1)
			if p, err = c.expression(s); err == nil && !s.accept("}") {
				err = errors.New(`expected "}" after the expression`)
			}
		case strings.HasPrefix(s.rest, "[{"):
			s.advance(2)
			p, err = c.list(s, where)
		default:
			p.literal = s.advance(1) + s.run(func(r rune) bool { return r != '#' && r != '{' && r != '[' })
		}
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, p)
	}
	return pieces, nil
}

// reference reads "#name#".
func (c *compiler) reference(s *scanner) (piece, error) {
	if s.accept(Blank) {
		return piece{kind: blankPiece}, nil
	}
	name, _, closed := strings.Cut(s.rest[1:], "#")
	if !closed {
		return piece{}, errors.New(`a "#" is never closed`)
	}
	s.advance(len(name) + 2)
	r, err := c.rule(name)
	return piece{kind: rulePiece, rule: r}, err
}

// list reads "expr | query}]".
func (c *compiler) list(s *scanner, where string) (piece, error) {
	item, err := c.expression(s)
	if err != nil {
		return piece{}, err
	}
	end := strings.Index(s.rest, "}]")
	if end < 0 {
		return piece{}, errors.New(`a "[{" is never closed`)
	}
	text, ok := strings.CutPrefix(strings.TrimSpace(s.advance(end)), "|")
	if !ok {
		return piece{}, errors.New(`expected "|" and a query after the list's expression`)
	}
	s.advance(2)
	query, err := c.query(text, where)
	return piece{kind: listPiece, options: [][]piece{{item}}, query: query}, err
}

// expression reads "a + b or c".
func (c *compiler) expression(s *scanner) (piece, error) {
	either := piece{kind: eitherPiece}
	var sum []piece
	for {
		p, err := c.operand(s)
		if err != nil {
			return piece{}, err
		}
		if sum = append(sum, p); s.accept("+") {
			continue
		}
		either.options, sum = append(either.options, sum), nil
		if !s.accept("or ") {
			return either, nil
		}
	}
}

func (c *compiler) operand(s *scanner) (piece, error) {
	for _, quote := range []string{`'`, `"`} {
		if s.accept(quote) {
			literal, _, closed := strings.Cut(s.rest, quote)
			if !closed {
				return piece{}, errors.New("a quotation is never closed")
			}
			s.advance(len(literal) + 1)
			return piece{literal: literal}, nil
		}
	}
	if strings.HasPrefix(s.rest, "#") {
		return c.reference(s)
	}
	variable, attribute := s.word(), "name"
	if variable == "" {
		return piece{}, errors.New("expected a variable, a quoted text or a #rule#")
	}
	if s.accept(".") {
		attribute = s.word()
	}
	slot, err := c.slot(variable)
	switch attribute {
	case "name":
		return piece{kind: namePiece, slot: slot}, err
	case "id":
		return piece{kind: idPiece, slot: slot}, err
	case "indefinite":
		return piece{literal: "a"}, err // as in ALFWorld: "a apple 1"
	}
	return piece{}, fmt.Errorf("%q has no attribute %q: use name, id or indefinite", variable, attribute)
}

// query reads "p(x:type, y) & q(y)". The types play no part.
func (c *compiler) query(text, where string) (*pddl.Query, error) {
	malformed := fmt.Errorf("expected a query such as p(x, y) & q(y), found %.80q", text)
	var patterns []pddl.Pattern
	s := &scanner{rest: text}
	for more := true; more; more = s.accept("&") {
		pattern := pddl.Pattern{Predicate: strings.ToLower(s.word())}
		if pattern.Predicate == "" || !s.accept("(") {
			return nil, malformed
		}
		for !s.accept(")") {
			if len(pattern.Slots) > 0 && !s.accept(",") {
				return nil, malformed
			}
			variable := s.word()
			if variable == "" || s.accept(":") && s.word() == "" {
				return nil, malformed
			}
			slot, err := c.slot(variable)
			if err != nil {
				return nil, err
			}
			pattern.Slots = append(pattern.Slots, slot)
		}
		patterns = append(patterns, pattern)
	}
	if s.rest != "" {
		return nil, malformed
	}
	return c.domain.Join(patterns, where)
}
