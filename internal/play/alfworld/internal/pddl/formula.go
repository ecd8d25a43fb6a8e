package pddl

import (
	"slices"
	"strings"
)

const (
	maxVariables = 32  // in one action or goal
	maxClauses   = 256 // in one action or goal
)

type termKind uint8

const (
	variableTerm termKind = iota // index is a slot in the bindings
	constantTerm                 // index is into the domain's constants
	entityTerm                   // index is the Entity
)

type term struct {
	kind  termKind
	index uint16
}

type literal struct {
	predicate Predicate
	terms     []term
	negated   bool
}

type effect struct {
	literal
	when      *formula // nil: always
	condition *Query   // when, planned
}

type operator uint8

const (
	opAnd operator = iota // with no parts: true
	opOr
	opNot
	opExists
	opAtom
	opEqual
	opEach // in plans only: bind a variable, if still free, to each member of its type
)

// slotSet has a bit for each variable of an action or goal.
type slotSet uint32

type formula struct {
	op operator
	literal
	parts    []formula
	declares []uint16 // the slots of an exists
	free     slotSet
}

// literals returns the plain and negated atoms that f requires outright.
func (f formula) literals() []literal {
	var out []literal
	switch {
	case f.op == opAtom:
		out = append(out, f.literal)
	case f.op == opNot && f.parts[0].op == opAtom:
		out = append(out, literal{f.parts[0].predicate, f.parts[0].terms, true})
	case f.op == opAnd:
		for _, part := range f.parts {
			out = append(out, part.literals()...)
		}
	}
	return out
}

type variable struct {
	name string
	slot uint16
}

// reader turns the text of one action or goal into formulas.
type reader struct {
	domain  *Domain
	resolve func(id expr) (term, error)
	scope   []variable
	types   []typeSet // by slot
	clauses int
}

// declare brings variables into scope. An unknown type has no members rather than
// being an error: ALFWorld's rules say "?l - location,", comma included.
func (r *reader) declare(e expr) ([]uint16, error) {
	if e.word != "" {
		return nil, e.errorf("expected a list of variables, found %q", e.word)
	}
	variables, err := readTyped(e.list)
	if err != nil {
		return nil, err
	}
	var slots []uint16
	for _, v := range variables {
		if !strings.HasPrefix(v.word, "?") {
			return nil, v.errorf("variable %q must start with ?", v.word)
		}
		if len(r.types) == maxVariables {
			return nil, v.errorf("more than %d variables in one action or goal", maxVariables)
		}
		slot := uint16(len(r.types))
		slots = append(slots, slot)
		r.scope = append(r.scope, variable{v.word, slot})
		r.types = append(r.types, r.domain.types[v.typ])
	}
	return slots, nil
}

// clause checks the shape of e, and returns its operands.
func (r *reader) clause(e expr) ([]expr, error) {
	if r.clauses++; r.clauses > maxClauses {
		return nil, e.errorf("more than %d clauses in one action or goal", maxClauses)
	}
	if e.word != "" {
		return nil, e.errorf("expected a list, found %q", e.word)
	}
	if len(e.list) == 0 {
		return nil, nil
	}
	want := -1
	switch e.head() {
	case "not":
		want = 1
	case "exists", "when", "=":
		want = 2
	case "forall", "imply":
		return nil, e.errorf("%q is not supported", e.head())
	}
	if got := len(e.list) - 1; want >= 0 && got != want {
		return nil, e.errorf("%q takes %d operands, not %d", e.head(), want, got)
	}
	return e.list[1:], nil
}

func (r *reader) formula(e expr) (f formula, err error) {
	operands, err := r.clause(e)
	if err != nil || len(e.list) == 0 {
		return f, err
	}
	switch e.head() {
	case "and":
	case "or":
		f.op = opOr
	case "not":
		f.op = opNot
	case "exists":
		defer func(outer []variable) { r.scope = outer }(r.scope)
		f.op = opExists
		if f.declares, err = r.declare(operands[0]); err != nil {
			return f, err
		}
		operands = operands[1:]
	default:
		return r.atom(e)
	}
	for _, operand := range operands {
		part, err := r.formula(operand)
		if err != nil {
			return f, err
		}
		f.parts = append(f.parts, part)
		f.free |= part.free
	}
	for _, slot := range f.declares {
		f.free &^= 1 << slot
	}
	return f, nil
}

// atom reads "(PREDICATE TERM...)" or "(= TERM TERM)".
func (r *reader) atom(e expr) (f formula, err error) {
	if f.op = opEqual; e.head() != "=" {
		f.op = opAtom
		if f.predicate, err = r.domain.predicateOf(e); err != nil {
			return f, err
		}
	}
	for _, arg := range e.list[1:] {
		t, err := r.term(arg)
		if err != nil {
			return f, err
		}
		if f.terms = append(f.terms, t); t.kind == variableTerm {
			f.free |= 1 << t.index
		}
	}
	return f, nil
}

func (d *Domain) predicateOf(e expr) (Predicate, error) {
	p, ok := d.predicates[e.head()]
	if !ok {
		return 0, e.errorf("predicate %q is not declared in the domain", e.head())
	}
	if got := len(e.list) - 1; got != d.arity[p] {
		return 0, e.errorf("predicate %q takes %d arguments, not %d", e.head(), d.arity[p], got)
	}
	return p, nil
}

func (r *reader) term(e expr) (term, error) {
	if e.word == "" {
		return term{}, e.errorf("expected an argument, found a list")
	}
	if e.word[0] != '?' {
		return r.resolve(e)
	}
	for _, v := range slices.Backward(r.scope) {
		if v.name == e.word {
			return term{variableTerm, v.slot}, nil
		}
	}
	return term{}, e.errorf("variable %q is not declared", e.word)
}

// effects flattens e into literals, each under the condition that encloses it.
func (r *reader) effects(e expr, when *formula) ([]effect, error) {
	operands, err := r.clause(e)
	if err != nil || len(e.list) == 0 {
		return nil, err
	}
	negated := false
	switch e.head() {
	case "increase", "decrease":
		return nil, nil
	case "and":
		var all []effect
		for _, operand := range operands {
			some, err := r.effects(operand, when)
			if err != nil {
				return nil, err
			}
			all = append(all, some...)
		}
		return all, nil
	case "when":
		if when != nil {
			return nil, e.errorf(`"when" cannot be nested`)
		}
		condition, err := r.formula(operands[0])
		if err != nil {
			return nil, err
		}
		return r.effects(operands[1], &condition)
	case "not":
		e, negated = operands[0], true
	}
	if e.head() == "=" {
		return nil, e.errorf(`"=" cannot be an effect`)
	}
	f, err := r.atom(e)
	return []effect{{literal: literal{f.predicate, f.terms, negated}, when: when}}, err
}
