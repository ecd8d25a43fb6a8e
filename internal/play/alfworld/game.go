// Package alfworld plays ALFWorld's text games natively, word for word as the
// official engine does, and a small generated household on the same engine.
//
// A [Loader] reads games from files, folders and archives. A [Game] is read-only
// and may be shared; [Game.Start] gives an [Env] that plays it. Rules and wording
// come from the game's file, so both of ALFWorld's grammars work.
//
// An Env also keeps track of what its player has been shown. From that alone,
// [Env.Right] tells the right next commands for any [Task]; playing the first of
// them is the expert. [Game.Wrong] asks the same of a recorded episode under a
// swapped task, which is the counterfactual filter.
package alfworld

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld/internal/grammar"
	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

const (
	banner   = "-= Welcome to TextWorld, ALFRED! =-\n\n"
	taskLead = "Your task is to: "
)

// TrimBanner removes the welcome line from a game's first observation, as
// published ALFWorld episodes do.
func TrimBanner(observation string) string { return strings.TrimPrefix(observation, banner) }

// Game is a room and a task. It is safe for concurrent use.
type Game struct {
	name     string
	solvable bool
	rules    *rules
	problem  *pddl.Problem
	names    []string // by entity, as the player reads them
	room     *room

	task       Task
	phrasing   int // which of a kind's sentences this game uses
	goal       *pddl.Query
	first      env.State
	firstMoves []move
}

// Name returns a name that [Loader.Load] accepts: a path, ARCHIVE/inner/path or house:SEED.
func (g *Game) Name() string { return g.name }

// Solvable is false where the file says so. The official benchmark leaves those games out.
func (g *Game) Solvable() bool { return g.solvable }

// file is a game.tw-pddl.
type file struct {
	Domain   string `json:"pddl_domain"`
	Grammar  string `json:"grammar"`
	Problem  string `json:"pddl_problem"`
	Solvable *bool  `json:"solvable"`
}

func decodeFile(text []byte) (file, error) {
	var f file
	err := json.Unmarshal(text, &f)
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax):
		return f, fmt.Errorf("byte %d: not valid JSON, as a %s must be: %w", syntax.Offset, gameFile, err)
	case errors.As(err, &mistyped) && mistyped.Field != "":
		return f, fmt.Errorf("byte %d: %q must be a %s, not a %s", mistyped.Offset, mistyped.Field, mistyped.Type, mistyped.Value)
	case err != nil || f.Domain == "" || f.Grammar == "" || f.Problem == "":
		return f, errors.New(`not a game: expected a JSON object with "pddl_domain", "grammar" and "pddl_problem"`)
	}
	return f, nil
}

// rules is what games of one release have in common.
type rules struct {
	domain  *pddl.Domain
	grammar *grammar.Grammar
	facts   predicates
	verbs   []verb              // by action
	usual   map[string][]string // see usualPlaces
}

type rulesKey struct{ domain, grammar string }

func parseRules(key rulesKey) (*rules, error) {
	domain, err := pddl.ParseDomain(key.domain)
	if err != nil {
		return nil, fmt.Errorf("pddl_domain: %w", err)
	}
	r := &rules{domain: domain, facts: lookUpPredicates(domain)}
	if r.grammar, err = grammar.Parse(key.grammar, domain); err != nil {
		return nil, fmt.Errorf("grammar: %w", err)
	}
	for _, a := range domain.Actions {
		r.verbs = append(r.verbs, r.facts.verbOf(a))
	}
	if domain.Name == "alfred" {
		r.usual = usualPlaces()
	}
	return r, nil
}

// plainTask finds a task sentence in which neither JSON nor the grammar gives any character a meaning.
var plainTask = regexp.MustCompile(taskLead + `([^"\\#{\[\n]*)"`)

// cutTask replaces the task sentence, the only part of a grammar that varies, by a blank.
func cutTask(text string) (rest, sentence string) {
	m := plainTask.FindStringSubmatchIndex(text)
	if m == nil {
		return text, ""
	}
	return text[:m[2]] + grammar.Blank + text[m[3]:], strings.Clone(text[m[2]:m[3]])
}

func (l *Loader) build(name string, f file) (*Game, error) {
	wording, sentence := cutTask(f.Grammar)
	r, err := l.rulesFor(rulesKey{f.Domain, wording})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	problem, err := r.domain.ParseProblem(f.Problem)
	if err != nil {
		return nil, fmt.Errorf("%s: pddl_problem: %w", name, err)
	}
	g := &Game{
		name:     name,
		solvable: f.Solvable == nil || *f.Solvable,
		rules:    r,
		problem:  problem,
		names:    displayNames(problem, r.domain),
		room:     survey(problem, r),
		goal:     problem.Goal,
	}
	// A game whose sentence is not understood still plays; only the expert is silent.
	g.task, g.phrasing, _ = g.understand(sentence)
	if err := g.open(); err != nil {
		return nil, err
	}
	return g, nil
}

// displayNames turns ids such as cabinet_bar_... into "cabinet 3". Numbers run
// down within a base name, and ids that no first fact mentions get none.
func displayNames(p *pddl.Problem, d *pddl.Domain) []string {
	names := make([]string, len(p.IDs))
	mentioned := make([]bool, len(p.IDs))
	for predicate, facts := range p.Start {
		for _, f := range facts {
			for i := range d.Arity(pddl.Predicate(predicate)) {
				mentioned[f.Arg(i)] = true
			}
		}
	}
	counts := map[string]int{}
	for e := len(p.IDs) - 1; e > 0; e-- {
		base, _, numbered := strings.Cut(p.IDs[e], "_bar_")
		if names[e] = p.IDs[e]; !numbered || !mentioned[e] {
			continue
		}
		if strings.Contains(p.IDs[e], "basin") {
			base += "basin"
		}
		counts[base]++
		names[e] = base + " " + strconv.Itoa(counts[base])
	}
	return names
}
