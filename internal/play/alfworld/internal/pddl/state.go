package pddl

import "slices"

// Entity numbers a problem's objects from 1, in the bytewise order of their ids.
type Entity uint16

// None is the value of a variable that is not bound.
const None Entity = 0

// Predicate names a relation of a domain. The zero Predicate never holds.
//
// Each declared predicate p has a shadow, not_p, which is not its negation: a
// shadow fact appears when an effect deletes p, and goes when one adds p.
type Predicate int

func (p Predicate) shadow() Predicate { return p + 1 }

const (
	maxArity    = 4
	maxEntities = 1<<16 - 1
)

// Fact packs a predicate's arguments, the first in the highest bits, so that facts
// sort by their arguments.
type Fact uint64

func shift(i int) int { return 16 * (maxArity - 1 - i) & 63 }

// Arg returns the fact's ith argument.
func (f Fact) Arg(i int) Entity { return Entity(f >> shift(i)) }

// State holds the sorted facts of each predicate. It is never changed in place:
// [Solver.Apply] makes a new one that shares the relations it leaves alone.
type State [][]Fact

// Has reports whether p holds of args.
func (s State) Has(p Predicate, args ...Entity) bool {
	var f Fact
	for i, e := range args {
		f |= Fact(e) << shift(i)
	}
	_, found := slices.BinarySearch(s[p], f)
	return found
}

func (s State) set(p Predicate, f Fact, value bool) {
	i, found := slices.BinarySearch(s[p], f)
	switch {
	case value && !found:
		s[p] = slices.Concat(s[p][:i], []Fact{f}, s[p][i:])
	case !value && found:
		s[p] = slices.Concat(s[p][:i], s[p][i+1:])
	}
}
