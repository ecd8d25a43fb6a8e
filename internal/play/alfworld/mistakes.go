package alfworld

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// Mistakes are what a player might do wrong in one state, each as its commands. None makes the task impossible.
type Mistakes struct {
	Place     [][]string // a walk that the game refuses, to the next receptacle by number or to one within reach
	Revisit   [][]string // a walk back to a place that lacks the object, and perhaps an attempt to take it there
	Appliance [][]string // the object is taken to another appliance, and treated there in vain
	Object    [][]string // another object is taken, and put where the task says
}

// Mistakes lists those that a player of the game's own task could make now.
func (e *Env) Mistakes() (m Mistakes, err error) {
	x := e.expert(e.game.task)
	if x == nil || len(x.wanted) == 0 {
		return m, nil
	}
	if x.advise(); len(x.right) == 0 {
		return m, nil
	}
	m.Place = x.wrongPlaces()
	var errs [3]error
	m.Revisit, errs[0] = x.revisits()
	m.Appliance, errs[1] = x.wrongAppliances()
	m.Object, errs[2] = x.wrongObjects()
	return m, errors.Join(errs[:]...)
}

// choice is what the expert does next.
func (x *expert) choice() (v verb, object, receptacle pddl.Entity) {
	i, _ := slices.BinarySearch(x.state.Admissible, x.right[0])
	return x.game.roles(x.moves[i])
}

func (x *expert) wrongPlaces() (mistakes [][]string) {
	v, _, next := x.choice()
	if len(x.memory.searched) == 0 || x.held() != pddl.None || v != x.atLocation && v != x.checked {
		return nil
	}
	var places []string
	last := x.memory.searched[len(x.memory.searched)-1]
	kind, number, _ := strings.Cut(x.game.names[last], " ")
	if n, err := strconv.Atoi(number); err == nil && x.near(last) { // the house numbers nothing
		places = append(places, fmt.Sprint(kind, " ", n+1))
		if v == x.checked {
			places = with(places, x.game.names[next])
		}
	}
	for _, place := range places {
		if walk := x.word(x.atLocation, place); walk != "" && !slices.Contains(x.state.Admissible, walk) {
			mistakes = append(mistakes, []string{walk})
		}
	}
	return mistakes
}

// called is what commands call something: ALFWorld's have its numbered name, and the house's only its kind.
func (g *Game) called(e pddl.Entity) string {
	if strings.Contains(g.names[e], " ") {
		return g.names[e]
	}
	return g.room.kinds[e]
}

// reworded is a command about something, with another name for that.
func (g *Game) reworded(command string, about pddl.Entity, name string) string {
	return strings.Replace(command, g.called(about), name, 1)
}

// word writes a command that walks to any place, or takes any object, as the game writes those that it now allows. It is "" if there are none.
func (e *Env) word(v verb, name string) string {
	for i, m := range e.moves {
		if own, object, receptacle := e.game.roles(m); own == v {
			return e.game.reworded(e.state.Admissible[i], cmp.Or(object, receptacle), name)
		}
	}
	return ""
}

// revisits go to the two places that were searched last, of those that are out of reach.
func (x *expert) revisits() (mistakes [][]string, err error) {
	if v, _, _ := x.choice(); v != x.atLocation || x.held() != pddl.None || len(x.holding(x.wanted)) > 0 {
		return nil, nil
	}
	left := where(x.memory.searched, func(r pddl.Entity) bool { return !x.near(r) })
	for _, r := range left[max(len(left)-2, 0):] {
		walk, there := x.word(x.atLocation, x.game.called(r)), x.Clone()
		if _, err := there.Step(context.Background(), walk); err != nil {
			return nil, err
		}
		mistakes = append(mistakes, []string{walk})
		if take := there.word(x.holds, x.game.called(x.wanted[0])); take != "" && !slices.Contains(there.state.Admissible, take) {
			mistakes = append(mistakes, []string{walk, take})
		}
	}
	return mistakes, nil
}

func (x *expert) wrongAppliances() (mistakes [][]string, err error) {
	v, _, right := x.choice()
	held := x.held()
	if v != x.atLocation || x.result == 0 || held == pddl.None || !x.useful(held) || x.knowsTreated(held, x.result) {
		return nil, nil
	}
	there := x.Clone()
	if _, err := there.Step(context.Background(), x.right[0]); err != nil {
		return nil, err
	}
	treatment := there.Right(x.task)
	if len(treatment) == 0 {
		return nil, nil
	}
	for _, other := range []verb{x.isClean, x.isHot, x.isCool} {
		if other == 0 || other == x.result {
			continue
		}
		walk := x.Env.expert(x.task)
		if walk.visit(x.game.appliances(other), func(pddl.Entity) {}); len(walk.right) == 0 {
			continue
		}
		if _, _, wrong := walk.choice(); x.location[wrong] != x.location[right] {
			mistakes = append(mistakes, []string{walk.right[0], x.game.reworded(treatment[0], right, x.game.called(wrong))})
		}
	}
	return mistakes, nil
}

func (x *expert) wrongObjects() (mistakes [][]string, err error) {
	if x.task.Type == lookTask || len(x.targets) == 0 || slices.ContainsFunc(x.targets, x.near) {
		return nil, nil
	}
	for i, m := range x.moves {
		v, o, from := x.game.roles(m)
		if v != x.holds || slices.Contains(x.wanted, o) || !x.knows(o, from) || !x.game.fits(x.typeOf[o], x.targets[0]) {
			continue
		}
		commands, err := x.Clone().carry(x.state.Admissible[i], x.task)
		if err != nil {
			return nil, err
		} else if commands != nil {
			mistakes = append(mistakes, commands)
		}
	}
	return mistakes, nil
}

// carry takes something with a command, and puts it in the task's target. It returns all the commands, or nil if that can't be done.
func (e *Env) carry(command string, t Task) (commands []string, err error) {
	for {
		commands = append(commands, command)
		if _, err := e.Step(context.Background(), command); err != nil {
			return nil, err
		}
		if e.held() == pddl.None {
			return commands, nil
		}
		x := e.expert(t)
		if x.deliver(e.held(), x.targets); len(x.right) == 0 || slices.Contains(commands, x.right[0]) {
			return nil, nil
		}
		command = x.right[0]
	}
}
