package pddl

import (
	"slices"
	"strings"
)

const (
	rootType      = "object"
	maxTypes      = 64
	maxPredicates = 1000
	maxActions    = 1000
	maxConstants  = 1000

	// MaxParameters is the most parameters that an action may have.
	MaxParameters = 8
)

// typeSet has a bit for each type of a domain; the lowest is the root type.
type typeSet uint64

// Domain is a set of rules. It is read-only once parsed.
type Domain struct {
	Name    string
	Actions []*Action

	types      map[string]typeSet // a type's own bit
	parents    map[string]string
	predicates map[string]Predicate
	arity      []int  // by Predicate
	fluent     []bool // by Predicate: some effect changes it
	constants  []typed
}

// Action is a rule with parameters.
type Action struct {
	Name       string
	Parameters []string // without the "?"
	Constants  []string // the ids that its text mentions

	condition *Query
	given     []literal // the plain members of its precondition
	effects   []effect
}

// Adds reports whether the action can make p true.
func (a *Action) Adds(p Predicate) bool {
	return slices.ContainsFunc(a.effects, func(e effect) bool { return e.predicate == p && !e.negated })
}

// Predicate looks a predicate up by its lower-case name, "not_" shadows included.
// A name that the domain lacks gives one that never holds.
func (d *Domain) Predicate(name string) Predicate {
	if p, ok := d.predicates[name]; ok {
		return p
	}
	if base, ok := strings.CutPrefix(name, "not_"); ok && d.predicates[base] != 0 {
		return d.predicates[base].shadow()
	}
	return 0
}

// Arity returns how many arguments p takes.
func (d *Domain) Arity(p Predicate) int { return d.arity[p] }

// ParseDomain reads "(define (domain ...) ...)".
func ParseDomain(text string) (*Domain, error) {
	name, sections, err := readDefinition(text, "domain")
	if err != nil {
		return nil, err
	}
	d := &Domain{
		Name:       name,
		types:      map[string]typeSet{rootType: 1},
		parents:    map[string]string{},
		predicates: map[string]Predicate{},
		arity:      []int{0},
	}
	var actions []expr
	for _, s := range sections {
		switch s.head() {
		case ":requirements", ":functions":
		case ":types":
			err = d.declareTypes(s)
		case ":constants":
			err = d.declareConstants(s)
		case ":predicates":
			err = d.declarePredicates(s)
		case ":action":
			if actions = append(actions, s); len(actions) > maxActions {
				err = s.errorf("more than %d actions", maxActions)
			}
		default:
			err = s.errorf("section %q is not supported in a domain", s.head())
		}
		if err != nil {
			return nil, err
		}
	}
	return d, d.compileActions(actions)
}

func (d *Domain) declareTypes(section expr) error {
	types, err := readTyped(section.list[1:])
	if err != nil {
		return err
	}
	for _, t := range types {
		for _, name := range []string{t.word, t.typ} {
			if d.types[name] != 0 {
				continue
			}
			if len(d.types) == maxTypes {
				return t.errorf("more than %d types", maxTypes)
			}
			d.types[name] = 1 << len(d.types)
		}
		d.parents[t.word] = t.typ
	}
	return nil
}

// lineage returns the types that a member of the named type belongs to.
func (d *Domain) lineage(name string) typeSet {
	set := d.types[rootType]
	for ; d.types[name]&^set != 0; name = d.parents[name] {
		set |= d.types[name]
	}
	return set
}

func (d *Domain) declareConstants(section expr) error {
	constants, err := readTyped(section.list[1:])
	if d.constants = append(d.constants, constants...); len(d.constants) > maxConstants {
		return section.errorf("more than %d constants", maxConstants)
	}
	return err
}

func (d *Domain) declarePredicates(section expr) error {
	for _, p := range section.list[1:] {
		if p.head() == "" {
			return p.errorf("expected (PREDICATE ?ARGUMENT ...)")
		}
		args, err := readTyped(p.list[1:])
		switch {
		case err != nil:
			return err
		case len(args) > maxArity:
			return p.errorf("predicate %q has more than %d arguments", p.head(), maxArity)
		case len(d.arity) > 2*maxPredicates:
			return p.errorf("more than %d predicates", maxPredicates)
		}
		d.predicates[p.head()] = Predicate(len(d.arity))
		d.arity = append(d.arity, len(args), len(args))
	}
	return nil
}

// constant resolves an id in a rule. ALFWorld's rules use ids that only its problems declare.
func (d *Domain) constant(e expr) (term, error) {
	i := slices.IndexFunc(d.constants, func(c typed) bool { return c.word == e.word })
	if i < 0 {
		if i = len(d.constants); i == maxConstants {
			return term{}, e.errorf("more than %d constants", maxConstants)
		}
		d.constants = append(d.constants, typed{e, rootType})
	}
	return term{constantTerm, uint16(i)}, nil
}

// compileActions reads every action before planning any, since a plan depends on
// which predicates change.
func (d *Domain) compileActions(sections []expr) error {
	d.fluent = make([]bool, len(d.arity))
	var plans []func()
	for _, s := range sections {
		if len(s.list)%2 != 0 || s.list[1].word == "" {
			return s.errorf("expected (:action NAME :KEY VALUE ...)")
		}
		parts := map[string]expr{}
		for pair := range slices.Chunk(s.list[2:], 2) {
			key := pair[0].word
			if key != ":parameters" && key != ":precondition" && key != ":effect" {
				return pair[0].errorf("expected :parameters, :precondition or :effect, found %q", key)
			}
			parts[key] = pair[1]
		}
		a := &Action{Name: s.list[1].word}
		r := &reader{domain: d, resolve: func(e expr) (term, error) {
			a.Constants = append(a.Constants, e.word)
			return d.constant(e)
		}}
		parameters, err := r.declare(parts[":parameters"])
		if err != nil {
			return err
		}
		if len(parameters) > MaxParameters {
			return s.errorf("action %q has more than %d parameters", a.Name, MaxParameters)
		}
		for _, v := range r.scope {
			a.Parameters = append(a.Parameters, v.name[1:])
		}
		condition, err := r.formula(parts[":precondition"])
		if err != nil {
			return err
		}
		if a.effects, err = r.effects(parts[":effect"], nil); err != nil {
			return err
		}
		for _, e := range a.effects {
			d.fluent[e.predicate] = true
		}
		a.given = condition.literals()
		d.Actions = append(d.Actions, a)
		plans = append(plans, func() {
			a.condition = r.plan(formula{op: opExists, declares: parameters, parts: []formula{condition}}, s.line)
			for i, e := range a.effects {
				if e.when != nil {
					a.effects[i].condition = r.plan(*e.when, s.line)
				}
			}
		})
	}
	for _, plan := range plans {
		plan()
	}
	return nil
}
