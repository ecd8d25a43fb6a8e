package pddl

import (
	"fmt"
	"slices"
)

// Query is a formula laid out as nested loops.
type Query struct {
	first    *node
	types    []typeSet // by slot; nil: any entity will do
	distinct bool      // different variables take different values
	where    string
}

// node is one loop or test. Each way to satisfy it goes on to next, and reaching
// nil is a match.
type node struct {
	op operator
	literal
	branches []*node // those of an or end in next; that of a not ends in nil
	next     *node
}

func (r *reader) plan(f formula, line int) *Query {
	return &Query{first: r.chain(f, 0, nil), types: r.types, where: fmt.Sprintf("the condition at line %d", line)}
}

// chain lays f out before next. bound only guides the order of conjuncts: the
// solver finds out for itself which variables have values.
func (r *reader) chain(f formula, bound slotSet, next *node) *node {
	switch f.op {
	case opAtom:
		return &node{op: opAtom, literal: f.literal, next: next}
	case opEqual:
		return each(f.free, &node{op: opEqual, literal: f.literal, next: next})
	case opNot:
		return each(f.free, &node{op: opNot, branches: []*node{r.chain(f.parts[0], bound|f.free, nil)}, next: next})
	case opOr:
		n := &node{op: opOr}
		for _, part := range f.parts {
			n.branches = append(n.branches, r.chain(part, bound, next))
		}
		return n
	case opExists:
		var declared slotSet
		for _, slot := range f.declares {
			declared |= 1 << slot
		}
		return r.chain(f.parts[0], bound, each(declared, next))
	}
	if len(f.parts) == 0 {
		return next
	}
	best := 0
	for i, part := range f.parts {
		if r.cost(part, bound) < r.cost(f.parts[best], bound) {
			best = i
		}
	}
	rest := formula{parts: slices.Concat(f.parts[:best], f.parts[best+1:])}
	return r.chain(f.parts[best], bound, r.chain(rest, bound|f.parts[best].free, next))
}

// cost ranks conjuncts: tests first, then atoms that are already narrowed, then
// those that actions change, which tend to have few facts (where one is, what one holds).
func (r *reader) cost(f formula, bound slotSet) int {
	switch {
	case f.free&^bound == 0:
		return 0
	case f.op == opNot || f.op == opEqual:
		return 6
	case f.op != opAtom:
		return 5
	}
	cost := 4
	if f.free&bound != 0 || slices.ContainsFunc(f.terms, func(t term) bool { return t.kind != variableTerm }) {
		cost -= 2
	}
	if r.domain.fluent[f.predicate] {
		cost--
	}
	return cost
}

func each(slots slotSet, next *node) *node {
	for slot := maxVariables - 1; slot >= 0; slot-- {
		if slots&(1<<slot) != 0 {
			next = &node{op: opEach, literal: literal{terms: []term{{variableTerm, uint16(slot)}}}, next: next}
		}
	}
	return next
}

// Pattern is a predicate's name and the slots of its variables.
type Pattern struct {
	Predicate string
	Slots     []uint16
}

// Join makes a query that loops over patterns from left to right, each in the
// order of its facts, and gives different variables different values. where names
// it in errors.
func (d *Domain) Join(patterns []Pattern, where string) (*Query, error) {
	if len(patterns) > maxClauses {
		return nil, fmt.Errorf("more than %d clauses in one query", maxClauses)
	}
	q := &Query{distinct: true, where: where}
	for _, pattern := range slices.Backward(patterns) {
		p := d.Predicate(pattern.Predicate)
		q.first = &node{op: opAtom, literal: literal{predicate: p}, next: q.first}
		if p == 0 {
			continue
		}
		if len(pattern.Slots) != d.arity[p] {
			return nil, fmt.Errorf("predicate %q takes %d arguments, not %d", pattern.Predicate, d.arity[p], len(pattern.Slots))
		}
		for _, slot := range pattern.Slots {
			q.first.terms = append(q.first.terms, term{variableTerm, slot})
		}
	}
	return q, nil
}
