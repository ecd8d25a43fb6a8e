package alfworld

import (
	"slices"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// The engine runs any domain. Tasks and the expert need to know what facts mean,
// and go by the names of ALFWorld's predicates, which the house uses too.
type predicates struct {
	receptacleType, objectType, canContain      pddl.Predicate
	atLocation, receptacleAtLocation            pddl.Predicate
	inReceptacle, holds, pickupable, toggleable pddl.Predicate
	openable, opened, checked                   pddl.Predicate
	isToggled, isClean, isHot, isCool           pddl.Predicate
}

func lookUpPredicates(d *pddl.Domain) predicates {
	p := d.Predicate
	return predicates{
		p("receptacletype"), p("objecttype"), p("cancontain"),
		p("atlocation"), p("receptacleatlocation"),
		p("inreceptacle"), p("holds"), p("pickupable"), p("toggleable"),
		p("openable"), p("opened"), p("checked"),
		p("istoggled"), p("isclean"), p("ishot"), p("iscool"),
	}
}

// verb tells an action by the fact that it brings about, whatever its name and
// wording: holds for taking, opened for opening, checked for a mere look.
type verb = pddl.Predicate

func (p predicates) verbOf(a *pddl.Action) verb {
	for _, v := range []verb{p.atLocation, p.opened, p.holds, p.inReceptacle, p.isToggled, p.isClean, p.isHot, p.isCool, p.checked} {
		if a.Adds(v) {
			return v
		}
	}
	return 0
}

// room is what never changes in a game. A kind is a name such as "apple".
type room struct {
	receptacles []pddl.Entity // those that can be walked to, in the order of their ids
	objects     []pddl.Entity
	typeOf      []pddl.Entity // by entity
	location    []pddl.Entity // by entity; None for all but receptacles
	kinds       []string      // by entity: its kind, or for a type the kind that it stands for
}

func survey(p *pddl.Problem, r *rules) *room {
	n := len(p.IDs)
	m := &room{typeOf: make([]pddl.Entity, n), location: make([]pddl.Entity, n), kinds: make([]string, n)}
	for e, id := range p.IDs {
		m.kinds[e] = kindOf(id)
	}
	for _, f := range slices.Concat(p.Start[r.facts.receptacleType], p.Start[r.facts.objectType]) {
		m.typeOf[f.Arg(0)], m.kinds[f.Arg(0)] = f.Arg(1), kindOf(p.IDs[f.Arg(1)])
	}
	for _, f := range p.Start[r.facts.receptacleAtLocation] {
		m.receptacles, m.location[f.Arg(0)] = append(m.receptacles, f.Arg(0)), f.Arg(1)
	}
	for _, f := range p.Start[r.facts.objectType] {
		m.objects = append(m.objects, f.Arg(0))
	}
	m.receptacles, m.objects = slices.Compact(m.receptacles), slices.Compact(m.objects)
	return m
}

func kindOf(typeID string) string { return strings.TrimSuffix(typeID, "type") }

// typeNamed returns the type that stands for a kind, or None.
func (g *Game) typeNamed(kind string) pddl.Entity {
	if t := g.problem.Entity(kind + "type"); t != pddl.None {
		return t
	}
	return g.problem.Entity(kind)
}

func (m *room) ofKind(entities []pddl.Entity, kind string) []pddl.Entity {
	return where(entities, func(e pddl.Entity) bool { return m.kinds[e] == kind })
}

func where(entities []pddl.Entity, keep func(pddl.Entity) bool) []pddl.Entity {
	var kept []pddl.Entity
	for _, e := range entities {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// roles returns a move's verb and the object and receptacle among its arguments.
func (g *Game) roles(m move) (v verb, object, receptacle pddl.Entity) {
	for _, e := range slices.Backward(m.args[:]) {
		if g.room.location[e] != pddl.None {
			receptacle = e
		} else if g.room.typeOf[e] != pddl.None {
			object = e
		}
	}
	return g.rules.verbs[m.action], object, receptacle
}

// fits reports whether things of a type can be put in a receptacle.
func (g *Game) fits(objectType, receptacle pddl.Entity) bool {
	return g.problem.Start.Has(g.rules.facts.canContain, g.room.typeOf[receptacle], objectType)
}

// appliances returns the receptacles whose type is named by an action with this verb.
func (g *Game) appliances(v verb) []pddl.Entity {
	return where(g.room.receptacles, func(r pddl.Entity) bool {
		for i, a := range g.rules.domain.Actions {
			if g.rules.verbs[i] == v && slices.Contains(a.Constants, g.problem.IDs[g.room.typeOf[r]]) {
				return true
			}
		}
		return false
	})
}
