// Package grammar gives a game its words: the command for each action and the text
// that answers it, in TextWorld's notation.
//
// A text is literal except for
//
//	#name#             the first alternative of a rule whose condition has a match
//	{o.name + ' x'}    an expression: name, id, indefinite, quoted text, #rule#, + and or
//	[{expr | query}]   a list, with an item for each match of p(x, y) & q(y)
package grammar

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

// Blank stands for [Writer.Blank] in a rule. Games that differ in only one
// sentence can thus share a Grammar.
const Blank = "#_#"

const (
	maxVariables = 64
	maxDepth     = 64
)

// Grammar is the wording of one domain. It is read-only once parsed.
type Grammar struct {
	Actions []Action

	intro                           *rule
	empty, separator, lastSeparator *rule
	variables                       []string // by slot
}

// Action is an action of the domain with its wording.
type Action struct {
	*pddl.Action
	command, feedback *rule
	slots             []uint16 // of its parameters
}

type rule struct {
	where        string
	alternatives []alternative
}

type alternative struct {
	condition *pddl.Query // nil: always
	text      []piece
}

type pieceKind uint8

const (
	literalPiece pieceKind = iota
	blankPiece
	rulePiece
	namePiece
	idPiece
	eitherPiece // the first of options that is not empty
	listPiece   // options[0] for each match of query
)

type piece struct {
	kind    pieceKind
	literal string
	slot    uint16
	rule    *rule
	options [][]piece
	query   *pddl.Query
}

// compiler compiles only the rules that can be reached: ALFWorld's files have
// unused ones that are malformed.
type compiler struct {
	*Grammar
	domain   *pddl.Domain
	source   *source
	compiled map[string]*rule
	path     []string // the rules being compiled
}

// Parse reads a grammar for a domain. Actions that the domain lacks are ignored.
func Parse(text string, domain *pddl.Domain) (*Grammar, error) {
	src, err := readSource(text)
	if err != nil {
		return nil, err
	}
	c := &compiler{Grammar: &Grammar{}, domain: domain, source: src, compiled: map[string]*rule{}}
	if _, ok := src.rules["intro"]; !ok {
		return nil, errors.New(`line 1: there is no rule "intro"`)
	}
	if c.intro, err = c.rule("intro"); err != nil {
		return nil, err
	}
	if c.empty, err = c.ruleOr("list_empty", "nothing"); err != nil {
		return nil, err
	}
	if c.separator, err = c.ruleOr("list_separator", ", "); err != nil {
		return nil, err
	}
	if c.lastSeparator, err = c.ruleOr("list_last_separator", ", and "); err != nil {
		return nil, err
	}
	for _, a := range domain.Actions {
		action, err := c.action(a)
		if err != nil {
			return nil, err
		}
		c.Actions = append(c.Actions, action)
	}
	return c.Grammar, nil
}

// placed marks an error that already says where it is.
type placed struct{ error }

func place(where string, err error) error {
	if errors.As(err, new(placed)) {
		return err
	}
	return placed{fmt.Errorf("%s: %w", where, err)}
}

func (c *compiler) action(a *pddl.Action) (Action, error) {
	src := c.source.actions[a.Name]
	if src.template == "" {
		return Action{}, fmt.Errorf("line %d: the domain's action %q has no template", max(src.line, 1), a.Name)
	}
	where := fmt.Sprintf("line %d: action %q", src.line, a.Name)
	command, err := c.text(src.template, where)
	if err != nil {
		return Action{}, place(where, err)
	}
	feedback, err := c.text(src.feedback, where)
	if err != nil {
		return Action{}, place(where, err)
	}
	action := Action{Action: a, command: plainRule(where, command), feedback: plainRule(where, feedback)}
	for _, name := range a.Parameters {
		slot, err := c.slot(name)
		if err != nil {
			return Action{}, place(where, err)
		}
		action.slots = append(action.slots, slot)
	}
	return action, nil
}

func plainRule(where string, text []piece) *rule {
	return &rule{where, []alternative{{text: text}}}
}

func (c *compiler) ruleOr(name, fallback string) (*rule, error) {
	if _, ok := c.source.rules[name]; !ok {
		return plainRule(name, []piece{{literal: fallback}}), nil
	}
	return c.rule(name)
}

func (c *compiler) rule(name string) (*rule, error) {
	if r, ok := c.compiled[name]; ok {
		return r, nil
	}
	src, ok := c.source.rules[name]
	switch {
	case !ok:
		return nil, fmt.Errorf("there is no rule %q", name)
	case slices.Contains(c.path, name):
		return nil, fmt.Errorf("rule %q expands to itself", name)
	case len(c.path) == maxDepth:
		return nil, fmt.Errorf("rules are nested more than %d deep", maxDepth)
	}
	c.path = append(c.path, name)
	r := &rule{where: fmt.Sprintf("line %d: rule %q", src.line, name)}
	for _, a := range src.alternatives {
		var compiled alternative
		var err error
		if strings.TrimSpace(a.Condition) != "" {
			if compiled.condition, err = c.query(a.Condition, r.where); err != nil {
				return nil, place(r.where, err)
			}
		}
		// TextWorld takes an opening empty line for a comment.
		if compiled.text, err = c.text(strings.TrimLeft(a.RHS, "\n"), r.where); err != nil {
			return nil, place(r.where, err)
		}
		r.alternatives = append(r.alternatives, compiled)
	}
	c.path = c.path[:len(c.path)-1]
	c.compiled[name] = r
	return r, nil
}

func (c *compiler) slot(name string) (uint16, error) {
	name = strings.ToLower(name)
	i := slices.Index(c.variables, name)
	if i < 0 {
		if i = len(c.variables); i == maxVariables {
			return 0, fmt.Errorf("more than %d variable names", maxVariables)
		}
		c.variables = append(c.variables, name)
	}
	return uint16(i), nil
}
