package pddl

import (
	"fmt"
	"slices"
)

// budget bounds a solver's work. A step of a real game takes a few thousand units.
const budget = 2_000_000

// Solver answers questions about one state. When its budget is spent, every
// further question finds nothing and Err says why, so that no file can make it hang.
type Solver struct {
	State State

	problem *Problem
	spent   int
	err     error
	vars    [maxVariables]Entity
}

// Solver returns a solver for s, which must descend from p.Start.
func (p *Problem) Solver(s State) *Solver { return &Solver{State: s, problem: p} }

// Err reports the first failure.
func (s *Solver) Err() error { return s.err }

// Spend charges work on what to the budget, and reports whether to go on.
func (s *Solver) Spend(units int, what string) bool {
	if s.spent += units; s.spent > budget && s.err == nil {
		s.err = fmt.Errorf("%s takes too long to work out", what)
	}
	return s.err == nil
}

// Match calls yield for each match of q until it returns false, with the free
// variables of vars bound. It reports whether yield stopped it, and leaves vars as they were.
func (s *Solver) Match(q *Query, vars []Entity, yield func() bool) bool {
	return s.solve(q, q.first, vars, yield) && s.err == nil
}

func stop() bool { return false }

// Holds reports whether a goal is met.
func (s *Solver) Holds(goal *Query) bool { return s.Match(goal, s.vars[:], stop) }

// Applicable calls yield with each list of arguments that a can take now, possibly
// more than once. As in a planner, an action that only restates its precondition is left out.
func (s *Solver) Applicable(a *Action, yield func(args []Entity)) {
	s.Match(a.condition, s.vars[:], func() bool {
		if s.Spend(len(a.effects)*(len(a.effects)+len(a.given)), a.condition.where) && !s.idle(a) {
			yield(s.vars[:len(a.Parameters)])
		}
		return true
	})
}

func (s *Solver) idle(a *Action) bool {
	for _, e := range a.effects {
		same := func(l literal, negated bool) bool {
			return l.predicate == e.predicate && l.negated == negated && s.ground(l, s.vars[:]) == s.ground(e.literal, s.vars[:])
		}
		restated := slices.ContainsFunc(a.given, func(l literal) bool { return same(l, e.negated) })
		overruled := e.negated && slices.ContainsFunc(a.effects,
			func(add effect) bool { return add.when == nil && same(add.literal, false) })
		if !restated && !overruled {
			return false
		}
	}
	return true
}

// Apply moves the solver on to the state after an action. Conditions are judged on
// the state before it, and adding a fact overrules deleting it.
func (s *Solver) Apply(a *Action, args []Entity) {
	copy(s.vars[:], args)
	next := slices.Clone(s.State)
	for _, negated := range [...]bool{true, false} {
		for _, e := range a.effects {
			if e.negated == negated && (e.when == nil || s.Match(e.condition, s.vars[:], stop)) {
				f := s.ground(e.literal, s.vars[:])
				next.set(e.predicate, f, !negated)
				next.set(e.predicate.shadow(), f, negated)
			}
		}
	}
	clear(s.vars[:])
	s.State = next
}

func (s *Solver) value(t term, vars []Entity) Entity {
	switch t.kind {
	case variableTerm:
		return vars[t.index]
	case constantTerm:
		return s.problem.constants[t.index]
	}
	return Entity(t.index)
}

func (s *Solver) ground(l literal, vars []Entity) (f Fact) {
	for i, t := range l.terms {
		f |= Fact(s.value(t, vars)) << shift(i)
	}
	return f
}

// solve reports whether the search should stop.
func (s *Solver) solve(q *Query, n *node, vars []Entity, yield func() bool) bool {
	if !s.Spend(1, q.where) {
		return true
	}
	if n == nil {
		return !yield()
	}
	switch n.op {
	case opAtom:
		return s.scan(q, n, vars, yield)
	case opEqual:
		return s.value(n.terms[0], vars) == s.value(n.terms[1], vars) && s.solve(q, n.next, vars, yield)
	case opNot:
		return !s.solve(q, n.branches[0], vars, stop) && s.solve(q, n.next, vars, yield)
	case opOr:
		return slices.ContainsFunc(n.branches, func(branch *node) bool { return s.solve(q, branch, vars, yield) })
	}
	slot := n.terms[0].index
	if vars[slot] != None {
		return s.solve(q, n.next, vars, yield)
	}
	stopped := !s.Spend(len(s.problem.types), q.where)
	for e := 1; e < len(s.problem.types) && !stopped; e++ {
		stopped = s.bind(q, vars, slot, Entity(e)) && s.solve(q, n.next, vars, yield)
		vars[slot] = None
	}
	return stopped
}

// scan tries each fact that agrees with the atom's bound arguments.
func (s *Solver) scan(q *Query, n *node, vars []Entity, yield func() bool) bool {
	var want, mask Fact
	for i, t := range n.terms {
		if e := s.value(t, vars); e != None {
			want |= Fact(e) << shift(i)
			mask |= maxEntities << shift(i)
		}
	}
	facts := s.State[n.predicate]
	if first := want.Arg(0); first != None {
		from, _ := slices.BinarySearch(facts, Fact(first)<<shift(0))
		to := from
		for to < len(facts) && facts[to].Arg(0) == first {
			to++
		}
		facts = facts[from:to]
	}
	s.spent += len(facts)
	for _, f := range facts {
		if f&mask != want {
			continue
		}
		fits := true
		for i, t := range n.terms {
			fits = fits && (mask.Arg(i) != None || s.bind(q, vars, t.index, f.Arg(i)))
		}
		stopped := fits && s.solve(q, n.next, vars, yield)
		for i, t := range n.terms {
			if mask.Arg(i) == None {
				vars[t.index] = None
			}
		}
		if stopped {
			return true
		}
	}
	return false
}

func (s *Solver) bind(q *Query, vars []Entity, slot uint16, e Entity) bool {
	if vars[slot] != None { // the same variable twice in one atom
		return vars[slot] == e
	}
	if q.types != nil && q.types[slot]&s.problem.types[e] == 0 || q.distinct && slices.Contains(vars, e) {
		return false
	}
	vars[slot] = e
	return true
}
