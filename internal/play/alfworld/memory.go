package alfworld

import (
	"slices"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// memory is what the observations so far have told the player. Nothing but the
// player changes the room, so the contents of a receptacle, once shown, stay known.
type memory struct {
	searched []pddl.Entity    // receptacles whose contents were shown
	placed   [][2]pddl.Entity // objects that the player put in receptacles
	treated  []pddl.Entity    // objects that the player cleaned, heated or cooled
}

// with adds to a set without writing to the array that a clone may share.
func with[T comparable](set []T, member T) []T {
	if slices.Contains(set, member) {
		return set
	}
	return append(slices.Clip(set), member)
}

// remember notes what a move that was just made has shown.
func (e *Env) remember(m move) {
	p := e.game.rules.facts
	switch v, object, receptacle := e.game.roles(m); v {
	case p.atLocation, p.opened, p.checked:
		if receptacle != pddl.None && !e.closed(receptacle) {
			e.memory.searched = with(e.memory.searched, receptacle)
		}
	case p.inReceptacle:
		e.memory.placed = with(e.memory.placed, [2]pddl.Entity{object, receptacle})
	case p.isClean, p.isHot, p.isCool:
		e.memory.treated = with(e.memory.treated, object)
	}
}

func (e *Env) closed(receptacle pddl.Entity) bool {
	p := e.game.rules.facts
	return e.facts.Has(p.openable, receptacle) && !e.facts.Has(p.opened, receptacle)
}

// knows reports whether the player knows an object to be in a receptacle.
func (e *Env) knows(object, receptacle pddl.Entity) bool {
	return e.facts.Has(e.game.rules.facts.inReceptacle, object, receptacle) &&
		(slices.Contains(e.memory.searched, receptacle) || slices.Contains(e.memory.placed, [2]pddl.Entity{object, receptacle}))
}

// knowsTreated reports whether the player knows an object to be clean, hot or
// cool. Some objects start cool, which no observation mentions unasked.
func (e *Env) knowsTreated(object pddl.Entity, result pddl.Predicate) bool {
	return e.facts.Has(result, object) && (!e.game.problem.Start.Has(result, object) || slices.Contains(e.memory.treated, object))
}

func (e *Env) held() pddl.Entity {
	if holds := e.facts[e.game.rules.facts.holds]; len(holds) > 0 {
		return holds[0].Arg(1)
	}
	return pddl.None
}

// near reports whether the player stands at a receptacle. Several can share a spot.
func (e *Env) near(receptacle pddl.Entity) bool {
	at := e.facts[e.game.rules.facts.atLocation]
	return len(at) > 0 && at[0].Arg(1) == e.game.room.location[receptacle]
}
