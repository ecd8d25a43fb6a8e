package jinja

// An expression computes a value. The methods below parse them in Jinja's order
// of precedence, loosest first.
type expression func(*scope) any

func constant(v any) expression {
	return func(s *scope) any {
		s.spend(step)
		return v
	}
}

func evaluate(s *scope, expressions []expression) []any {
	s.spend(step * (1 + len(expressions)))
	values := make([]any, len(expressions))
	for i, e := range expressions {
		values[i] = e(s)
	}
	return values
}

// each calls parse for the items of a list with commas, and reads its end.
func (p *parser) each(end string, parse func()) {
	for !p.at(end) {
		if parse(); !p.accept(",") {
			break
		}
	}
	p.expect(end)
}

// tuple parses one item, or several with commas.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.at(")", "}}", "%}") {
		items = append(items, item())
	}
	return func(s *scope) any { return tuple(evaluate(s, items)) }
}

func (p *parser) expression() expression {
	defer nest(&p.depth)()
	e := p.or()
	for p.accept("if") {
		then, condition, otherwise := e, p.or(), constant(undefined("else"))
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = func(s *scope) any {
			if truth(condition(s)) {
				return then(s)
			}
			return otherwise(s)
		}
	}
	return e
}

func (p *parser) or() expression  { return p.shortCircuit(p.and, "or", true) }
func (p *parser) and() expression { return p.shortCircuit(p.not, "and", false) }

func (p *parser) shortCircuit(operand func() expression, operator string, decisive bool) expression {
	e := operand()
	for p.accept(operator) {
		left, right := e, operand()
		e = func(s *scope) any {
			if v := left(s); truth(v) == decisive {
				return v
			}
			return right(s)
		}
	}
	return e
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.comparison()
	}
	defer nest(&p.depth)()
	operand := p.not()
	return func(s *scope) any { return !truth(operand(s)) }
}

// comparison parses a chain such as a < b <= c.
func (p *parser) comparison() expression {
	first := p.sum()
	var operators []string
	var operands []expression
	for p.at("==", "!=", "<", "<=", ">", ">=", "in", "not") {
		operator := p.next().text
		if operator == "not" {
			p.expect("in")
			operator = "not in"
		}
		operators, operands = append(operators, operator), append(operands, p.sum())
	}
	if len(operators) == 0 {
		return first
	}
	return func(s *scope) any {
		left := first(s)
		for i, operator := range operators {
			right := operands[i](s)
			if !s.holds(operator, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

func (p *parser) sum() expression     { return p.binary(p.concat, "+", "-") }
func (p *parser) concat() expression  { return p.binary(p.product, "~") }
func (p *parser) product() expression { return p.binary(p.filtered, "*", "/", "//", "%") }

func (p *parser) binary(operand func() expression, operators ...string) expression {
	e := operand()
	for p.at(operators...) {
		left, operator, right := e, p.next().text, operand()
		e = func(s *scope) any { return s.operate(operator, left(s), right(s)) }
	}
	return e
}

// filtered parses an operand with its filters and tests.
func (p *parser) filtered() expression {
	e := p.unary()
	for {
		switch operand := e; {
		case p.accept("|"):
			name, arguments := p.name(), noArguments
			if p.accept("(") {
				arguments = p.arguments()
			}
			e = func(s *scope) any { return s.filter(name, operand(s), arguments(s)) }
		case p.accept("is"):
			negated, name, arguments := p.accept("not"), p.name(), p.testArguments()
			e = func(s *scope) any { return s.test(name, operand(s), arguments(s)) != negated }
		default:
			return e
		}
	}
}

// testArguments also parses a single argument without parentheses.
func (p *parser) testArguments() func(*scope) call {
	if p.accept("(") {
		return p.arguments()
	}
	if p.at("else", "or", "and") || p.tokens[0].kind == symbolToken && !p.at("[", "{") {
		return noArguments
	}
	argument := p.postfix()
	return func(s *scope) call { return call{args: []any{argument(s)}} }
}

func noArguments(*scope) call { return call{} }

func (p *parser) arguments() func(*scope) call {
	var positional, named, spread []expression
	var names []string
	p.each(")", func() {
		switch {
		case p.accept("**"):
			spread = append(spread, p.expression())
		case p.tokens[0].kind == nameToken && p.tokens[1].is("="):
			names = append(names, p.name())
			p.expect("=")
			named = append(named, p.expression())
		default:
			positional = append(positional, p.expression())
		}
	})
	return func(s *scope) call {
		c := call{args: evaluate(s, positional)}
		for i, name := range names {
			s.set(&c.kwargs, name, named[i](s))
		}
		for _, dict := range spread {
			for name, value := range as[*Dict](dict(s)).All() {
				s.set(&c.kwargs, name, value)
			}
		}
		return c
	}
}

func (p *parser) unary() expression {
	if !p.at("-", "+") {
		return p.postfix()
	}
	defer nest(&p.depth)()
	sign := 1
	if p.next().text == "-" {
		sign = -1
	}
	operand := p.unary()
	return func(s *scope) any { return arithmetic("*", sign, operand(s)) }
}

func (p *parser) postfix() expression {
	e := p.primary()
	for {
		switch operand := e; {
		case p.at(".") && p.tokens[1].kind == numberToken:
			p.next()
			index := p.primary()
			e = func(s *scope) any { return s.item(operand(s), index(s)) }
		case p.accept("."):
			name := p.name()
			e = func(s *scope) any { return s.attribute(operand(s), name) }
		case p.accept("["):
			e = p.subscript(operand)
		case p.accept("("):
			arguments := p.arguments()
			e = func(s *scope) any { return as[function](operand(s))(arguments(s)) }
		default:
			return e
		}
	}
}

func (p *parser) subscript(operand expression) expression {
	bound := func() expression {
		if p.at(":", "]") {
			return constant(nil)
		}
		return p.expression()
	}
	start := bound()
	if p.accept("]") {
		return func(s *scope) any { return s.item(operand(s), start(s)) }
	}
	p.expect(":")
	stop := bound()
	p.accept(":")
	step := bound()
	p.expect("]")
	return func(s *scope) any { return s.slice(operand(s), start(s), stop(s), step(s)) }
}

func (p *parser) primary() expression {
	switch t := p.next(); {
	case t.is("true", "True", "false", "False"):
		return constant(t.is("true", "True"))
	case t.is("none", "None"):
		return constant(nil)
	case t.kind == nameToken:
		return func(s *scope) any {
			s.spend(step + len(t.text))
			return s.lookup(t.text)
		}
	case t.kind == stringToken:
		for p.tokens[0].kind == stringToken {
			t.text += p.next().text
		}
		return constant(t.text)
	case t.kind == numberToken:
		n, err := parseNumber(t.text)
		if err != nil {
			panic(fail("%v", err))
		}
		return constant(n)
	case t.is("(") && p.accept(")"):
		return constant(tuple{})
	case t.is("("):
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case t.is("["):
		var items []expression
		p.each("]", func() { items = append(items, p.expression()) })
		return func(s *scope) any { return evaluate(s, items) }
	case t.is("{"):
		return p.dict()
	default:
		panic(fail("expected a value, found %q", t.text))
	}
}

func (p *parser) dict() expression {
	var keys, values []expression
	p.each("}", func() {
		keys = append(keys, p.expression())
		p.expect(":")
		values = append(values, p.expression())
	})
	return func(s *scope) any {
		s.spend(2 * step)
		d := &Dict{}
		for i, key := range keys {
			s.set(d, as[string](key(s)), values[i](s))
		}
		return d
	}
}
