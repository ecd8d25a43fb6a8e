package grammar

import (
	"fmt"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// Writer appends texts about the solver's state to Text, on the solver's budget.
type Writer struct {
	Grammar *Grammar
	Solver  *pddl.Solver
	IDs     []string // by entity
	Names   []string // by entity
	Blank   string
	Text    []byte

	vars  [maxVariables]pddl.Entity
	depth int
	err   error
}

// Err reports the first fault of the grammar that writing ran into.
func (w *Writer) Err() error { return w.err }

// Intro writes the first observation.
func (w *Writer) Intro() { w.rule(w.Grammar.intro) }

// Command writes what a player types for an action.
func (w *Writer) Command(a *Action, args []pddl.Entity) { w.with(a, args, a.command) }

// Feedback writes the answer to an action, which the solver has already applied.
func (w *Writer) Feedback(a *Action, args []pddl.Entity) { w.with(a, args, a.feedback) }

func (w *Writer) with(a *Action, args []pddl.Entity, r *rule) {
	for i, slot := range a.slots {
		w.vars[slot] = args[i]
	}
	w.rule(r)
	clear(w.vars[:])
}

func (w *Writer) match(q *pddl.Query, yield func() bool) bool {
	return w.Solver.Match(q, w.vars[:len(w.Grammar.variables)], yield)
}

func (w *Writer) fail(r *rule, format string, args ...any) {
	if w.err == nil && w.Solver.Err() == nil {
		w.err = fmt.Errorf("%s: %s", r.where, fmt.Sprintf(format, args...))
	}
}

func (w *Writer) rule(r *rule) {
	if w.depth == maxDepth { // a separator may itself hold a list
		w.fail(r, "rules are nested more than %d deep", maxDepth)
		return
	}
	for _, a := range r.alternatives {
		if a.condition == nil || w.match(a.condition, func() bool { return false }) {
			w.depth++
			w.pieces(r, a.text)
			w.depth--
			return
		}
	}
	w.fail(r, "no alternative applies")
}

func (w *Writer) pieces(r *rule, pieces []piece) {
	for i := range pieces {
		if w.err != nil || !w.Solver.Spend(1, r.where) {
			return
		}
		switch p := &pieces[i]; p.kind {
		case literalPiece:
			w.write(r, p.literal)
		case blankPiece:
			w.write(r, w.Blank)
		case rulePiece:
			w.rule(p.rule)
		case namePiece:
			w.write(r, w.Names[w.bound(r, p.slot)])
		case idPiece:
			w.write(r, w.IDs[w.bound(r, p.slot)])
		case eitherPiece:
			for start, j := len(w.Text), 0; j < len(p.options) && len(w.Text) == start; j++ {
				w.pieces(r, p.options[j])
			}
		case listPiece:
			w.list(r, p)
		}
	}
}

func (w *Writer) write(r *rule, text string) {
	if w.Solver.Spend(len(text), r.where) {
		w.Text = append(w.Text, text...)
	}
}

func (w *Writer) bound(r *rule, slot uint16) pddl.Entity {
	if w.vars[slot] == pddl.None {
		w.fail(r, "variable %q has no value here", w.Grammar.variables[slot])
	}
	return w.vars[slot]
}

func (w *Writer) list(r *rule, p *piece) {
	total, written := 0, 0
	w.match(p.query, func() bool { total++; return true })
	if total == 0 {
		w.rule(w.Grammar.empty)
		return
	}
	w.match(p.query, func() bool {
		switch written++; written {
		case 1:
		case total:
			w.rule(w.Grammar.lastSeparator)
		default:
			w.rule(w.Grammar.separator)
		}
		w.pieces(r, p.options[0])
		return written < total && w.err == nil
	})
}
