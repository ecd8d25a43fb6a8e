package alfworld

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// Right returns the admissible commands that are right for a task, which need not
// be the game's, however this state was reached. While searching, every sensible
// place to look is right.
//
// The first command is the expert's choice. It rests only on the observations so far,
// on which receptacles are within reach, and on where things usually are. The others
// include lucky moves, such as taking what lies unseen in a neighbouring receptacle.
//
// The list is empty if the player knows the task to be fulfilled or impossible.
func (e *Env) Right(t Task) []string {
	k, ok := t.kind()
	if !ok {
		return nil
	}
	g := e.game
	x := &expert{Env: e, predicates: g.rules.facts, room: g.room, task: t, result: g.rules.domain.Predicate(k.result)}
	x.wanted = g.room.ofKind(g.room.objects, t.Object)
	x.targets = g.room.ofKind(g.room.receptacles, t.Target)
	x.advise()
	return x.right
}

// Wrong replays an episode's commands, and reports for each whether it is wrong
// under the task in sentence: whether [Env.Right] leaves it out. A detour is wrong
// under any task, the true one included. If the sentence is not understood, the error is [ErrUnknownTask].
func (g *Game) Wrong(commands []string, sentence string) ([]bool, error) {
	t, err := g.ParseTask(sentence)
	if err != nil {
		return nil, err
	}
	e := g.Start()
	wrong := make([]bool, len(commands))
	for i, command := range commands {
		wrong[i] = !slices.Contains(e.Right(t), strings.TrimSpace(command))
		if _, err := e.Step(context.Background(), command); err != nil {
			return nil, err
		}
	}
	return wrong, nil
}

// expert gathers the right commands for one state and task, best first.
type expert struct {
	*Env
	predicates
	*room
	task    Task
	result  pddl.Predicate // the treatment that the object needs, if any
	wanted  []pddl.Entity  // the objects of the task's kind
	targets []pddl.Entity  // the receptacles of the task's kind
	right   []string
}

func (x *expert) advise() {
	held := x.held()
	switch {
	case x.fulfilled():
	case held == pddl.None:
		x.fetch(x.receptacles)
	case !x.useful(held):
		x.discard(held)
	case x.task.Type == lookTask:
		x.light()
	case x.result != 0 && !x.knowsTreated(held, x.result):
		x.visit(x.game.appliances(x.result), func(r pddl.Entity) { x.offer(x.result, held, r) })
		if x.facts.Has(x.result, held) {
			x.deliver(held, x.targets)
		}
	case x.task.Type == pairTask && len(x.partners(held)) > 0:
		x.deliver(held, x.partners(held))
	default:
		x.deliver(held, x.targets)
	}
}

// fulfilled reports whether the player knows that what was to be placed is in place.
func (x *expert) fulfilled() bool {
	return slices.ContainsFunc(x.targets, func(r pddl.Entity) bool {
		done := where(x.wanted, func(o pddl.Entity) bool {
			return x.knows(o, r) && (x.result == 0 || x.knowsTreated(o, x.result))
		})
		return len(done) > 1 || len(done) == 1 && x.task.Type != pairTask
	})
}

// partners returns the targets known to hold a wanted object other than o.
func (x *expert) partners(o pddl.Entity) []pddl.Entity {
	return where(x.targets, func(r pddl.Entity) bool {
		return !x.knows(o, r) && slices.ContainsFunc(x.wanted, func(other pddl.Entity) bool { return x.knows(other, r) })
	})
}

// useful reports whether o is worth carrying: the first of a pair, once delivered, is not.
func (x *expert) useful(o pddl.Entity) bool {
	if !slices.Contains(x.wanted, o) {
		return false
	}
	delivered := slices.ContainsFunc(x.targets, func(r pddl.Entity) bool { return x.knows(o, r) })
	return x.task.Type != pairTask || !delivered || len(x.partners(o)) > 0
}

// fetch goes for a useful object, by way of the given receptacles only.
func (x *expert) fetch(among []pddl.Entity) {
	useful := where(x.wanted, x.useful)
	if known := x.holding(useful); len(known) > 0 {
		x.visit(intersect(known, among), func(r pddl.Entity) {
			x.offer(x.opened, pddl.None, r)
			for _, o := range useful {
				if x.knows(o, r) {
					x.offer(x.holds, o, r)
				}
			}
		})
	} else {
		x.search(intersect(x.places(x.task.Object), among))
	}
	for _, o := range useful {
		x.offer(x.holds, o, pddl.None)
	}
	if x.task.Type == lookTask { // the lamp may as well come first
		lamps := x.ofKind(x.objects, x.task.Target)
		if len(x.holding(lamps)) == 0 {
			x.search(intersect(x.places(x.task.Target), among))
		}
		x.switchOn(lamps)
	}
}

// discard puts down a useless object: here if it can, else wherever it fits. It may
// as well be carried to the next place on the way, if it fits there.
func (x *expert) discard(o pddl.Entity) {
	fitting := where(x.receptacles, func(r pddl.Entity) bool { return x.game.fits(x.typeOf[o], r) })
	if here := where(fitting, x.near); len(here) > 0 {
		x.deliver(o, here)
	}
	x.fetch(fitting)
	if !slices.ContainsFunc(fitting, x.near) {
		x.deliver(o, fitting)
	}
}

func (x *expert) deliver(o pddl.Entity, to []pddl.Entity) {
	x.visit(to, func(r pddl.Entity) {
		x.offer(x.inReceptacle, o, r)
		x.offer(x.opened, pddl.None, r)
	})
}

// light takes what is held to a lamp.
func (x *expert) light() {
	lamps := x.ofKind(x.objects, x.task.Target)
	if known := x.holding(lamps); len(known) > 0 {
		x.visit(known, func(r pddl.Entity) {
			x.switchOn(where(lamps, func(lamp pddl.Entity) bool { return x.knows(lamp, r) }))
		})
	} else {
		x.search(x.places(x.task.Target))
	}
	x.switchOn(lamps)
}

func (x *expert) switchOn(lamps []pddl.Entity) {
	for _, lamp := range lamps {
		if !x.facts.Has(x.isToggled, lamp) {
			x.offer(x.isToggled, lamp, pddl.None)
		}
	}
}

// holding returns the receptacles known to hold one of the objects.
func (x *expert) holding(objects []pddl.Entity) []pddl.Entity {
	return where(x.receptacles, func(r pddl.Entity) bool {
		return slices.ContainsFunc(objects, func(o pddl.Entity) bool { return x.knows(o, r) })
	})
}

// places returns the sensible places left to look for a kind of object, best first:
// where it usually is, then where it fits. When those are spent, any place will do.
func (x *expert) places(kind string) []pddl.Entity {
	left := where(x.receptacles, func(r pddl.Entity) bool { return !slices.Contains(x.memory.searched, r) })
	usual, objectType := x.game.rules.usual[kind], x.game.typeNamed(kind)
	rank := func(r pddl.Entity) int {
		if i := slices.Index(usual, x.kinds[r]); i >= 0 {
			return i
		}
		return len(usual)
	}
	sensible := where(left, func(r pddl.Entity) bool { return rank(r) < len(usual) || x.game.fits(objectType, r) })
	if len(sensible) == 0 {
		return left
	}
	// Within a kind, number 1 comes first; ids run the other way.
	slices.SortFunc(sensible, func(a, b pddl.Entity) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(x.kinds[a], x.kinds[b]), cmp.Compare(b, a))
	})
	return sensible
}

// search offers a look into each place, those within reach first: they cost no walk.
func (x *expert) search(places []pddl.Entity) {
	for _, r := range where(places, x.near) {
		if x.closed(r) {
			x.offer(x.opened, pddl.None, r)
		} else {
			x.offer(x.checked, pddl.None, r)
		}
	}
	for _, r := range places {
		x.offer(x.atLocation, pddl.None, r)
	}
}

// visit acts at those of the receptacles that are within reach, or else walks to one.
func (x *expert) visit(receptacles []pddl.Entity, act func(r pddl.Entity)) {
	here := where(receptacles, x.near)
	for _, r := range here {
		act(r)
	}
	if len(here) == 0 {
		for _, r := range slices.Backward(receptacles) {
			x.offer(x.atLocation, pddl.None, r)
		}
	}
}

// offer adds the admissible commands with a verb, object and receptacle; None matches any.
func (x *expert) offer(v verb, object, receptacle pddl.Entity) {
	for i, m := range x.moves {
		if x.game.rules.verbs[m.action] != v {
			continue
		}
		_, o, r := x.game.roles(m)
		if (object == pddl.None || o == object) && (receptacle == pddl.None || r == receptacle) {
			x.right = with(x.right, x.state.Admissible[i])
		}
	}
}

func intersect(ordered, allowed []pddl.Entity) []pddl.Entity {
	return where(ordered, func(e pddl.Entity) bool { return slices.Contains(allowed, e) })
}
