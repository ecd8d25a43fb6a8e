package alfworld

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// Game returns the game that is being played.
func (e *Env) Game() *Game { return e.game }

// Stages replays commands, and gives each sub-goal of the game's task with whether it was ever reached.
// A win reaches them all. If the task is not understood, the error is [ErrUnknownTask].
//
//	found          an object of the task's kind was shown
//	took           one was picked up
//	changed        one was cleaned, heated or cooled as asked
//	placed         one, changed if need be, was put in the target
//	placed_second  so was the second of a pair
//	lit            one was held by the lit lamp
func (g *Game) Stages(commands []string) (map[string]bool, error) {
	k, ok := g.task.kind()
	if !ok {
		return nil, fmt.Errorf("%s: %w: %q", g.name, ErrUnknownTask, g.task.Sentence)
	}
	wanted, result := g.room.ofKind(g.room.objects, g.task.Object), g.rules.domain.Predicate(k.result)
	var found, took, changed, placed, won bool
	err := g.replay(commands, func(e *Env, v verb, object, receptacle pddl.Entity) {
		isWanted := slices.Contains(wanted, object)
		took = took || isWanted && v == g.rules.facts.holds
		found = found || took || slices.ContainsFunc(wanted, func(o pddl.Entity) bool {
			return slices.ContainsFunc(e.memory.searched, func(r pddl.Entity) bool { return e.knows(o, r) })
		})
		changed = changed || isWanted && result != 0 && v == result
		placed = placed || isWanted && v == g.rules.facts.inReceptacle && g.room.kinds[receptacle] == g.task.Target &&
			(result == 0 || e.facts.Has(result, object))
		won = won || e.state.Won
	})
	stages := map[string]bool{"found": found || won, "took": took || won}
	if k.name == lookTask {
		stages["lit"] = won
	} else {
		stages["placed"] = placed || won
	}
	if k.name == pairTask {
		stages["placed_second"] = won
	} else if result != 0 {
		stages["changed"] = changed || won
	}
	return stages, err
}

// Misreading replays the commands of a game that was not won, and names the first of these that is true of them, or gives "".
//
//	other_task    they fulfil a task that differs from the game's in only its type, its object or its target; solved is its sentence
//	wrong_object  the last thing picked up is not of the task's kind
//	wrong_verb    the last cleaning, heating or cooling is not what the task asks for
func (g *Game) Misreading(commands []string) (kind, solved string, err error) {
	k, ok := g.task.kind()
	if !ok {
		return "", "", fmt.Errorf("%s: %w: %q", g.name, ErrUnknownTask, g.task.Sentence)
	}
	p, end := g.rules.facts, g.Start()
	var wrongObject, wrongVerb bool
	err = g.replay(commands, func(e *Env, v verb, object, _ pddl.Entity) {
		switch end = e; v {
		case 0: // a domain that lacks a treatment has 0 for it too
		case p.holds:
			wrongObject = g.room.kinds[object] != g.task.Object
		case p.isClean, p.isHot, p.isCool:
			wrongVerb = v != g.rules.domain.Predicate(k.result)
		}
	})
	if err != nil {
		return "", "", err
	}
	for _, t := range g.neighbours(k) {
		if goal, err := g.goalOf(t); err == nil && g.problem.Solver(end.facts).Holds(goal) {
			return "other_task", t.Sentence, nil
		}
	}
	switch {
	case wrongObject:
		kind = "wrong_object"
	case wrongVerb:
		kind = "wrong_verb"
	}
	return kind, "", nil
}

// neighbours lists the tasks that differ from the game's in one part, possible or not. Placing an object plainly
// comes after treating it, which includes that, and is no neighbour of a pair, of which it is the first half.
func (g *Game) neighbours(own taskType) (tasks []Task) {
	add := func(k taskType, object, target string) {
		if t := k.task(g.phrasing, object, target); k.name != own.name || object != g.task.Object || target != g.task.Target {
			tasks = with(tasks, t)
		}
	}
	types := taskTypes()
	for i, k := range slices.Backward(types[:]) {
		if i > 0 || own.name != pairTask {
			add(k, g.task.Object, g.task.Target)
		}
	}
	for _, o := range g.room.objects {
		add(own, g.room.kinds[o], g.task.Target)
	}
	for _, target := range slices.Concat(g.room.receptacles, g.lamps()) {
		add(own, g.task.Object, g.room.kinds[target])
	}
	return tasks
}

// replay plays commands from the start, and shows each admissible one to see, with the game as it then is.
func (g *Game) replay(commands []string, see func(e *Env, v verb, object, receptacle pddl.Entity)) error {
	e := g.Start()
	for _, command := range commands {
		i, admissible := slices.BinarySearch(e.state.Admissible, strings.TrimSpace(command))
		if !admissible {
			continue
		}
		v, object, receptacle := g.roles(e.moves[i])
		if _, err := e.Step(context.Background(), command); err != nil {
			return err
		}
		see(e, v, object, receptacle)
	}
	return nil
}
