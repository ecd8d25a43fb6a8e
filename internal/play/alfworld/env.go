package alfworld

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld/internal/grammar"
	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

const refusal = "Nothing happens."

// Env is a game in progress. Like the official engine it plays on after a win, and
// a win can be undone; Done is therefore the same as Won.
type Env struct {
	game *Game
	// The slices below are replaced, never written to, so a copy of an Env is a clone.
	facts  pddl.State
	moves  []move // one for each admissible command, in the same order
	state  env.State
	memory memory
}

var _ env.Env = (*Env)(nil)

// move is an action with its arguments.
type move struct {
	action int
	args   [pddl.MaxParameters]pddl.Entity
}

// Start returns the game at its first state.
func (g *Game) Start() *Env {
	return &Env{game: g, facts: g.problem.Start, moves: g.firstMoves, state: g.first}
}

// open works out the first state, once, so that a reset costs nothing and cannot fail.
func (g *Game) open() error {
	e, w := &Env{game: g}, g.writer(g.problem.Start)
	w.Intro()
	if err := e.settle(w); err != nil {
		return err
	}
	g.first, g.firstMoves = e.state, e.moves
	return nil
}

// Reset goes back to the first state.
func (e *Env) Reset(context.Context) (env.State, error) {
	*e = *e.game.Start()
	return e.state, nil
}

// State returns what the last reset or step returned.
func (e *Env) State() env.State { return e.state }

// Clone returns an independent copy, in constant time.
func (e *Env) Clone() *Env {
	clone := *e
	return &clone
}

// Close does nothing.
func (e *Env) Close() error { return nil }

// Step carries out a command, which must equal an admissible one once trimmed.
// An error means a fault in the game's file, and leaves e as it was.
func (e *Env) Step(_ context.Context, command string) (env.State, error) {
	i, admissible := slices.BinarySearch(e.state.Admissible, strings.TrimSpace(command))
	if !admissible {
		e.state.Observation = refusal
		return e.state, nil
	}
	m := e.moves[i]
	action := &e.game.rules.grammar.Actions[m.action]
	w := e.game.writer(e.facts)
	w.Solver.Apply(action.Action, m.args[:])
	w.Feedback(action, m.args[:])
	if err := e.settle(w); err != nil {
		return env.State{}, err
	}
	e.remember(m)
	return e.state, nil
}

func (g *Game) writer(facts pddl.State) *grammar.Writer {
	return &grammar.Writer{
		Grammar: g.rules.grammar,
		Solver:  g.problem.Solver(facts),
		IDs:     g.problem.IDs,
		Names:   g.names,
		Blank:   g.task.Sentence,
		Text:    make([]byte, 0, 1024),
	}
}

// settle adopts the writer's state, with what it has written as the observation.
// The commands are written after it, so that one string holds all of a step's text.
func (e *Env) settle(w *grammar.Writer) error {
	type offer struct {
		move
		start, end int32
	}
	offers := make([]offer, 0, 64)
	observed := len(w.Text)
	for i := range w.Grammar.Actions {
		action := &w.Grammar.Actions[i]
		w.Solver.Applicable(action.Action, func(args []pddl.Entity) {
			o := offer{move: move{action: i}, start: int32(len(w.Text))}
			copy(o.args[:], args)
			w.Command(action, args)
			o.end = int32(len(w.Text))
			offers = append(offers, o)
		})
	}
	won := w.Solver.Holds(e.game.goal)
	if err := w.Err(); err != nil {
		return fmt.Errorf("%s: grammar: %w", e.game.name, err)
	}
	if err := w.Solver.Err(); err != nil {
		return fmt.Errorf("%s: %w", e.game.name, err)
	}

	text := string(w.Text)
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(strings.Compare(text[a.start:a.end], text[b.start:b.end]), cmp.Compare(a.start, b.start))
	})
	offers = slices.CompactFunc(offers, func(a, b offer) bool { return text[a.start:a.end] == text[b.start:b.end] })
	e.facts, e.moves = w.Solver.State, make([]move, len(offers))
	e.state = env.State{Observation: text[:observed], Admissible: make([]string, len(offers)), Won: won, Done: won}
	for i, o := range offers {
		e.moves[i], e.state.Admissible[i] = o.move, text[o.start:o.end]
	}
	if won {
		e.state.Reward = 1
	}
	return nil
}
