package pddl

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Problem is one game's entities, first state and goal. It is read-only once parsed.
type Problem struct {
	IDs   []string // by Entity, sorted; IDs[None] is ""
	Start State
	Goal  *Query

	domain    *Domain
	types     []typeSet // by Entity
	constants []Entity  // the domain's
}

// Entity looks an entity up by its lower-case id, and returns None if there is none.
func (p *Problem) Entity(id string) Entity {
	if i, found := slices.BinarySearch(p.IDs, id); found {
		return Entity(i)
	}
	return None
}

// ParseProblem reads "(define (problem ...) ...)".
func (d *Domain) ParseProblem(text string) (*Problem, error) {
	_, sections, err := readDefinition(text, "problem")
	if err != nil {
		return nil, err
	}
	objects := slices.Clone(d.constants)
	var facts, goals []expr
	for _, s := range sections {
		switch s.head() {
		case ":domain", ":requirements", ":metric":
		case ":objects":
			more, err := readTyped(s.list[1:])
			if err != nil {
				return nil, err
			}
			if objects = append(objects, more...); len(objects) > maxEntities {
				return nil, s.errorf("more than %d objects", maxEntities)
			}
		case ":init":
			facts = append(facts, s.list[1:]...)
		case ":goal":
			if goals = append(goals, s.list[1:]...); len(goals) != 1 {
				return nil, s.errorf("expected exactly one goal")
			}
		default:
			return nil, s.errorf("section %q is not supported in a problem", s.head())
		}
	}
	if len(goals) == 0 {
		return nil, errors.New("line 1: this problem has no :goal")
	}
	p := &Problem{domain: d}
	if err := p.assert(facts, p.number(objects)); err != nil {
		return nil, err
	}
	if p.Goal, err = p.goal(goals[0]); err != nil {
		return nil, err
	}
	return p, nil
}

// number gives each id its Entity. An id declared twice has both types.
func (p *Problem) number(objects []typed) map[string]Entity {
	entities := make(map[string]Entity, len(objects)+1)
	entities[""] = None
	for _, o := range objects {
		entities[o.word] = None
	}
	p.IDs = slices.Sorted(maps.Keys(entities))
	for i, id := range p.IDs {
		entities[id] = Entity(i)
		p.IDs[i] = strings.Clone(id) // let the problem's text go
	}
	p.types = make([]typeSet, len(p.IDs))
	for _, o := range objects {
		p.types[entities[o.word]] |= p.domain.lineage(o.typ)
	}
	for _, c := range p.domain.constants {
		p.constants = append(p.constants, entities[c.word])
	}
	return entities
}

func (p *Problem) assert(facts []expr, entities map[string]Entity) error {
	p.Start = make(State, len(p.domain.arity))
	for _, e := range facts {
		if e.head() == "=" { // a cost
			continue
		}
		predicate, err := p.domain.predicateOf(e)
		if err != nil {
			return err
		}
		var f Fact
		for i, arg := range e.list[1:] {
			entity := entities[arg.word]
			if entity == None {
				return undeclared(arg)
			}
			f |= Fact(entity) << shift(i)
		}
		p.Start[predicate] = append(p.Start[predicate], f)
	}
	for i, relation := range p.Start {
		slices.Sort(relation)
		p.Start[i] = slices.Compact(relation)
	}
	return nil
}

func undeclared(e expr) error { return e.errorf("%q is not declared in :objects", e.word) }

// ParseGoal reads a condition on this problem's entities.
func (p *Problem) ParseGoal(text string) (*Query, error) {
	e, err := read(text)
	if err != nil {
		return nil, err
	}
	return p.goal(e)
}

func (p *Problem) goal(e expr) (*Query, error) {
	r := &reader{domain: p.domain, resolve: func(id expr) (term, error) {
		if entity := p.Entity(id.word); entity != None {
			return term{entityTerm, uint16(entity)}, nil
		}
		return term{}, undeclared(id)
	}}
	f, err := r.formula(e)
	if err != nil {
		return nil, err
	}
	q := r.plan(f, e.line)
	q.where = "the goal"
	return q, nil
}
