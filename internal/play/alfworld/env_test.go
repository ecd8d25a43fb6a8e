package alfworld

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/env"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func step(t testing.TB, e *Env, command string) env.State {
	t.Helper()
	state, err := e.Step(t.Context(), command)
	must(t, err)
	return state
}

// playExpert plays until the game is won, the expert gives up or limit is reached.
func playExpert(t testing.TB, e *Env, task Task, limit int) (commands []string) {
	for len(commands) < limit && !e.State().Won {
		right := e.Right(task)
		if len(right) == 0 {
			break
		}
		commands = append(commands, right[0])
		step(t, e, right[0])
	}
	return commands
}

// flat is a room in ALFWorld's style of ids, on the house's rules. The two shelves share a spot.
const flat = `(define (problem flat) (:domain house)
(:objects you - player door wall corner nook - spot
  Shelf_bar_a Shelf_bar_b Trunk_bar_a Sink_bar_a_bar_SinkBasin - furniture
  Egg_bar_a Egg_bar_b Egg_bar_unused Cup_bar_a - thing
  shelf trunk sink egg cup mug - kind)
(:init (atLocation you door) (openable Trunk_bar_a)
  (receptacleAtLocation Shelf_bar_a wall) (receptacleType Shelf_bar_a shelf)
  (receptacleAtLocation Shelf_bar_b wall) (receptacleType Shelf_bar_b shelf)
  (receptacleAtLocation Trunk_bar_a corner) (receptacleType Trunk_bar_a trunk)
  (receptacleAtLocation Sink_bar_a_bar_SinkBasin nook) (receptacleType Sink_bar_a_bar_SinkBasin sink)
  (canContain shelf egg) (canContain trunk egg) (canContain shelf cup) (canContain trunk cup)
  (objectType Egg_bar_a egg) (pickupable Egg_bar_a) (cleanable Egg_bar_a) (inReceptacle Egg_bar_a Shelf_bar_a)
  (objectType Egg_bar_b egg) (pickupable Egg_bar_b) (inReceptacle Egg_bar_b Shelf_bar_a)
  (objectType Cup_bar_a cup) (pickupable Cup_bar_a) (inReceptacle Cup_bar_a Shelf_bar_a) (inReceptacle Cup_bar_a Shelf_bar_a))
(:goal (exists (?t - thing) (and (objectType ?t egg) (inReceptacle ?t Trunk_bar_a)))))`

const flatGrammar = `grammar :: """{
  "intro": [{"rhs": "[{f.name | receptacleatlocation(f:furniture, s:spot)}]. Your task is to: bring one egg to trunk."}],
  "view": [{"condition": "openable(f) & not_never(f)", "rhs": "unreachable"},
           {"rhs": "\n{f}: [{x.indefinite + ' ' + x.name | inreceptacle(x, f)}]; gone: [{'' or t.id | not_inreceptacle(t, f)}]"}]
}""";
action GO { template :: "go {f}"; feedback :: "#view#"; }
action open { template :: "open {f}"; feedback :: "ok"; }
action take { template :: "take {t}"; feedback :: "#view#"; }
action put { template :: "put {t} in {f}"; feedback :: "gone: [{t | not_inreceptacle(t, f)}]"; }
action wash { template :: "wash {t}"; feedback :: "ok"; }
action heat { template :: "heat {t}"; feedback :: "ok"; }
action chill { template :: "chill {t}"; feedback :: "ok"; }
action light { template :: "light {t}"; feedback :: "ok"; }
action fly { template :: "fly {{"; feedback :: "#missing#"; }`

func flatFile() file { return file{Domain: houseDomain, Grammar: flatGrammar, Problem: flat} }

func build(t testing.TB, f file) *Game {
	t.Helper()
	g, err := new(Loader).build("flat", f)
	must(t, err)
	return g
}

func house(t testing.TB, l *Loader, seed uint64) *Game {
	t.Helper()
	g, err := l.Load(t.Context(), Houses{First: seed, Last: seed}.String())
	must(t, err)
	return g
}

func TestWalkFollowsTheOfficialConventions(t *testing.T) {
	e := build(t, flatFile()).Start()
	if got, want := e.State().Observation, "shelf 2, shelf 1, sinkbasin 1, and trunk 1. Your task is to: bring one egg to "+
		"trunk."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, s := range []struct {
		command, observation, admissible string
		won                              bool
	}{
		{" go shelf 2\n", "shelf 2: a cup 1, a egg 2, and a egg 1; gone: nothing",
			"go sinkbasin 1|go trunk 1|take cup 1|take egg 1|take egg 2", false},
		{"go shelf 1", refusal, "go sinkbasin 1|go trunk 1|take cup 1|take egg 1|take egg 2", false},
		{"Take egg 1", refusal, "go sinkbasin 1|go trunk 1|take cup 1|take egg 1|take egg 2", false},
		{"take egg 1", "shelf 2: a cup 1, and a egg 2; gone: egg_bar_b",
			"go sinkbasin 1|go trunk 1|put egg 1 in shelf 1|put egg 1 in shelf 2", false},
		{"go trunk 1", "trunk 1: nothing; gone: nothing", "go shelf 1|go shelf 2|go sinkbasin 1|open trunk 1", false},
		{"open trunk 1", "ok", "go shelf 1|go shelf 2|go sinkbasin 1|put egg 1 in trunk 1", false},
		{"put egg 1 in trunk 1", "gone: nothing", "go shelf 1|go shelf 2|go sinkbasin 1|take egg 1", true},
		{"take egg 1", "trunk 1: nothing; gone: egg_bar_b", "go shelf 1|go shelf 2|go sinkbasin 1|put egg 1 in trunk 1", false},
		{"put egg 1 in trunk 1", "gone: nothing", "go shelf 1|go shelf 2|go sinkbasin 1|take egg 1", true},
	} {
		want := env.State{Observation: s.observation, Admissible: strings.Split(s.admissible, "|"), Won: s.won, Done: s.won}
		if s.won {
			want.Reward = 1
		}
		if diff := cmp.Diff(want, step(t, e, s.command)); diff != "" {
			t.Fatalf("%q (-want +got):\n%s", s.command, diff)
		}
	}
}

func TestClonesAndResetsDoNotDisturbEachOther(t *testing.T) {
	var loader Loader
	for seed := range uint64(20) {
		g := house(t, &loader, seed)
		want := playExpert(t, g.Start(), g.Task(), 50)
		e := g.Start()
		for i, command := range want {
			clone := e.Clone()
			for j := range 5 {
				admissible := clone.State().Admissible
				step(t, clone, admissible[(i+5*j)%len(admissible)])
			}
			if got := playExpert(t, e.Clone(), g.Task(), 50); !slices.Equal(got, want[i:]) {
				t.Fatalf("%s, from step %d: got %q, want %q", g.Name(), i, got, want[i:])
			}
			step(t, e, command)
		}
		_, err := e.Reset(t.Context())
		must(t, err)
		if got := playExpert(t, e, g.Task(), 50); !slices.Equal(got, want) {
			t.Fatalf("%s, after a reset: got %q, want %q", g.Name(), got, want)
		}
	}
}
