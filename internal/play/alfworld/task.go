package alfworld

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// ErrUnknownTask is returned, wrapped, for a sentence that is not one of the task
// templates filled with kinds of thing that the game's world has.
var ErrUnknownTask = errors.New("the task is not understood")

// Task is a sentence and what it asks for.
type Task struct {
	Sentence string // "put a hot egg in fridge."
	Type     string // ALFWorld's task_type: "pick_heat_then_place_in_recep"
	Object   string // "egg"
	Target   string // "fridge", or the kind of lamp
}

const (
	lookTask = "look_at_obj_in_light"
	pairTask = "pick_two_obj_and_place"
)

// taskType is one of the six kinds of task.
type taskType struct {
	name            string
	ability, result string    // predicates, where the object needs treating
	sentences       [3]string // ALFWorld's two phrasings, then the house's
}

func taskTypes() [6]taskType {
	return [...]taskType{
		{"pick_and_place_simple", "", "",
			[3]string{"put a O in T.", "put some O on T.", "bring one O to T."}},
		{"pick_clean_then_place_in_recep", "cleanable", "isclean",
			[3]string{"put a clean O in T.", "clean some O and put it in T.", "bring clean O to T."}},
		{"pick_heat_then_place_in_recep", "heatable", "ishot",
			[3]string{"put a hot O in T.", "heat some O and put it in T.", "bring hot O to T."}},
		{"pick_cool_then_place_in_recep", "coolable", "iscool",
			[3]string{"put a cool O in T.", "cool some O and put it in T.", "bring cold O to T."}},
		{pairTask, "", "",
			[3]string{"put two O in T.", "find two O and put them in T.", "bring two O to T."}},
		{lookTask, "", "",
			[3]string{"look at O under the T.", "examine the O with the T.", "view one O by T."}},
	}
}

const housePhrasing = 2

func (t Task) kind() (taskType, bool) {
	for _, k := range taskTypes() {
		if k.name == t.Type {
			return k, true
		}
	}
	return taskType{}, false
}

func (k taskType) task(phrasing int, object, target string) Task {
	before, rest, _ := strings.Cut(k.sentences[phrasing], "O")
	between, after, _ := strings.Cut(rest, "T")
	return Task{before + object + between + target + after, k.name, object, target}
}

// Task returns the game's task. If its sentence is not understood, Type is empty.
func (g *Game) Task() Task { return g.task }

// ParseTask understands a sentence in any of the phrasings that games use, whatever
// its case and spacing, with or without the full stop. The task need not be possible in this room.
func (g *Game) ParseTask(sentence string) (Task, error) {
	t, _, err := g.understand(sentence)
	return t, err
}

func (g *Game) understand(sentence string) (t Task, phrasing int, err error) {
	words := sentenceWords(strings.ToLower(sentence))
	for _, k := range taskTypes() {
		for phrasing, template := range k.sentences {
			object, target, ok := match(template, words)
			if !ok {
				continue
			}
			for _, kind := range []string{object, target} {
				if g.typeNamed(kind) == pddl.None && g.rules.usual[kind] == nil {
					return Task{Sentence: sentence}, 0, fmt.Errorf("%w: %q: this world has no kind of thing called %q", ErrUnknownTask,
						sentence, kind)
				}
			}
			return Task{sentence, k.name, object, target}, phrasing, nil
		}
	}
	return Task{Sentence: sentence}, 0, fmt.Errorf("%w: %q is not worded as games word their tasks, such as %q",
		ErrUnknownTask, sentence, taskTypes()[0].task(g.phrasing, "apple", "shelf").Sentence)
}

func match(template string, words []string) (object, target string, ok bool) {
	slots := sentenceWords(template)
	if !slices.EqualFunc(slots, words, func(slot, word string) bool { return slot == word || slot == "O" || slot == "T" }) {
		return "", "", false
	}
	return words[slices.Index(slots, "O")], words[slices.Index(slots, "T")], true
}

// Rewordings gives a task in the other phrasings that games use. It is nil for a sentence that is in none of them.
func Rewordings(sentence string) (others []string) {
	words := sentenceWords(strings.ToLower(sentence))
	for _, k := range taskTypes() {
		for own, template := range k.sentences {
			if object, target, ok := match(template, words); ok {
				for phrasing := range k.sentences {
					others = append(others, k.task(phrasing, object, target).Sentence)
				}
				return slices.Delete(others, own, own+1)
			}
		}
	}
	return nil
}

func sentenceWords(sentence string) []string {
	return strings.Fields(strings.TrimSuffix(strings.TrimSpace(sentence), "."))
}

// Tasks lists every task that can be carried out in this room and is not fulfilled
// at the start, the game's own included, in the game's phrasing.
func (g *Game) Tasks() []Task {
	kinds := func(entities []pddl.Entity) []string {
		var names []string
		for _, e := range entities {
			names = append(names, g.room.kinds[e])
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	var tasks []Task
	for _, k := range taskTypes() {
		targets := kinds(g.room.receptacles)
		if k.name == lookTask {
			targets = kinds(g.lamps())
		}
		for _, object := range kinds(g.room.objects) {
			for _, target := range targets {
				t := k.task(g.phrasing, object, target)
				if _, err := g.goalOf(t); err == nil {
					tasks = append(tasks, t)
				}
			}
		}
	}
	return tasks
}

// WithTask returns the same room with another task, which is announced in
// t.Sentence and decides the win. It fails for a task that [Game.Tasks] would not list.
func (g *Game) WithTask(t Task) (*Game, error) {
	if g.task.Sentence == "" {
		return nil, fmt.Errorf("%s: the task cannot be replaced: the grammar has no plain sentence after %q", g.name, taskLead)
	}
	goal, err := g.goalOf(t)
	if err != nil {
		return nil, fmt.Errorf("%s: %q makes no sense here: %w", g.name, t.Sentence, err)
	}
	other := *g
	other.task, other.goal, other.solvable = t, goal, true
	if err := other.open(); err != nil {
		return nil, err
	}
	return &other, nil
}

// reachable reports whether an object starts in a receptacle that can be walked to.
func (g *Game) reachable(o pddl.Entity) bool {
	return slices.ContainsFunc(g.room.receptacles, func(r pddl.Entity) bool {
		return g.problem.Start.Has(g.rules.facts.inReceptacle, o, r)
	})
}

func (g *Game) lamps() []pddl.Entity {
	return where(g.room.objects, func(o pddl.Entity) bool {
		return g.problem.Start.Has(g.rules.facts.toggleable, o) && g.reachable(o)
	})
}

// goalOf returns the winning condition of a task, or why it has none in this room.
func (g *Game) goalOf(t Task) (*pddl.Query, error) {
	k, ok := t.kind()
	if !ok {
		return nil, ErrUnknownTask
	}
	start, predicate := g.problem.Start, g.rules.domain.Predicate
	objects := where(g.room.ofKind(g.room.objects, t.Object), func(o pddl.Entity) bool {
		return start.Has(g.rules.facts.pickupable, o) && (k.ability == "" || start.Has(predicate(k.ability), o)) && g.reachable(o)
	})
	targets := g.room.ofKind(g.room.receptacles, t.Target)
	if k.name == lookTask {
		targets = g.room.ofKind(g.lamps(), t.Target)
	}
	switch {
	case len(objects) == 0 || k.name == pairTask && len(objects) == 1:
		return nil, fmt.Errorf("the room has %d suitable %s", len(objects), t.Object)
	case len(targets) == 0:
		return nil, fmt.Errorf("the room has no %s", t.Target)
	case k.name != lookTask && !g.fits(g.room.typeOf[objects[0]], targets[0]):
		return nil, fmt.Errorf("%s cannot hold %s", t.Target, t.Object)
	case k.result != "" && len(g.appliances(predicate(k.result))) == 0:
		return nil, errors.New("the room lacks the appliance")
	}
	goal, err := g.problem.ParseGoal(k.goal(g.problem.IDs[g.room.typeOf[objects[0]]], g.problem.IDs[g.room.typeOf[targets[0]]]))
	if err == nil && g.problem.Solver(start).Holds(goal) {
		return nil, errors.New("it is fulfilled from the start")
	}
	return goal, err
}

// goal writes the winning condition for an object's type and a target's type, in PDDL.
func (k taskType) goal(object, target string) string {
	placed := fmt.Sprintf("(objecttype ?o %s) (inreceptacle ?o ?r) (receptacletype ?r %s)", object, target)
	switch {
	case k.name == lookTask:
		return fmt.Sprintf(`(exists (?a ?o ?l ?r ?lamp) (and (holds ?a ?o) (objecttype ?o %s) (atlocation ?a ?l)
			(receptacleatlocation ?r ?l) (inreceptacle ?lamp ?r) (objecttype ?lamp %s) (istoggled ?lamp)))`, object, target)
	case k.name == pairTask:
		return fmt.Sprintf("(exists (?o ?r ?other) (and %s (inreceptacle ?other ?r) (objecttype ?other %s) (not (= ?o ?other))))", placed,
			object)
	case k.result != "":
		return fmt.Sprintf("(exists (?o ?r) (and %s (%s ?o) (%s ?o)))", placed, k.ability, k.result)
	}
	return fmt.Sprintf("(exists (?o ?r) (and %s))", placed)
}
