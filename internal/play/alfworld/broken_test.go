package alfworld

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// exercise loads a game and plays a little, as far as it will go.
func exercise(t *testing.T, g *Game, err error) error {
	if err != nil {
		return err
	}
	g.Tasks()
	e := g.Start()
	for i := 0; i < 12 && err == nil && len(e.State().Admissible) > 0; i++ {
		choices := append(e.Right(g.Task()), e.State().Admissible...)
		_, err = e.Step(t.Context(), choices[i/8%len(choices)])
	}
	return err
}

func TestBrokenGamesAreReportedWithTheirPlace(t *testing.T) {
	var doubling strings.Builder
	for i := range 50 {
		fmt.Fprintf(&doubling, `"r%d": [{"rhs": "#r%d##r%[2]d#"}], `, i, i+1)
	}
	for _, c := range []struct{ old, broken, want string }{
		{"(:types", "((:types", "pddl_domain: line 3: this parenthesis is never closed"},
		{"(:types", strings.Repeat("(", 1e6), "pddl_domain: line 5: more than 64 nested"},
		{":effect (opened ?f)", ":effect (ajar ?f)", `pddl_domain: line 29: predicate "ajar" is not declared`},
		{":effect (opened ?f)", ":effect (opened ?g)", `pddl_domain: line 29: variable "?g" is not declared`},
		{":effect (opened ?f)", ":effect (forall (?g) (opened ?g))", `line 29: "forall" is not supported`},
		{"(atLocation you door)", "(atLocation you)", `pddl_problem: line 6: predicate "atlocation" takes 2 arguments, not 1`},
		{"(atLocation you door)", "(atLocation me door)", `pddl_problem: line 6: "me" is not declared`},
		{"(:goal", "(:metric", "has no :goal"},
		{"(:goal (exists (?t - thing) (and", "(:goal (exists (?t ?a ?b ?c ?d ?e ?f ?g) (or (not (or (= ?t ?t) (= ?a ?b) (= ?c ?d) " +
			"(= ?e ?f) (= ?g ?g)))", "the goal takes too long"},
		{`"view": [`, `"view" [`, "grammar: line 3: invalid character"},
		{`"rhs": "unreachable"`, `"rhs": "#view#"`, `grammar: line 3: rule "view": rule "view" expands to itself`},
		{`"rhs": "unreachable"`, `"rhs": "{f.colour}"`, `grammar: line 3: rule "view": "f" has no attribute "colour"`},
		{`"go {f}"`, `"go #nowhere#"`, `grammar: line 6: action "go": there is no rule "nowhere"`},
		{`"take {t}"`, `"take {x}"`, `grammar: line 8: action "take": variable "x" has no value`},
		{"action wash {", "action rinse {", `action "wash" has no template`},
		{`"view": [`, `"list_separator": [{"rhs": "[{k | cancontain(k, j)}]"}], "list_empty": [{"rhs": "[{k | never(k)}]"}], "view": [`,
			"nested more than 64 deep"},
		{`"intro": [`, doubling.String() + `"r50": [{"rhs": ""}], "intro": [{"rhs": "#r0#"}, `, "takes too long"},
	} {
		f := flatFile()
		for _, text := range []*string{&f.Domain, &f.Grammar, &f.Problem} {
			*text = strings.Replace(*text, c.old, c.broken, 1)
		}
		g, err := new(Loader).build("flat", f)
		if err = exercise(t, g, err); err == nil || !strings.HasPrefix(err.Error(), "flat: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.broken, err, c.want)
		}
	}
}

func FuzzGame(f *testing.F) {
	for _, seed := range []file{flatFile(), drawHouse("", 0)} {
		f.Add(seed.Domain, seed.Grammar, seed.Problem)
	}
	f.Fuzz(func(t *testing.T, domain, grammar, problem string) {
		g, err := new(Loader).build("fuzz", file{Domain: domain, Grammar: grammar, Problem: problem})
		if err = exercise(t, g, err); err != nil && !strings.Contains(err.Error(), "line ") && !strings.Contains(err.Error(), "the goal") {
			t.Errorf("the error has no place: %v", err)
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add(encode(f, flatFile()))
	f.Add([]byte(`{"grammar": 1}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		g, err := new(Loader).read("fuzz", bytes.NewReader(text))
		if err = exercise(t, g, err); err != nil && !strings.HasPrefix(err.Error(), "fuzz: ") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
