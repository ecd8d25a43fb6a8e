package play

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/testkit/envtest"
	"github.com/heed/heed/internal/testkit/golden"
)

// open returns a loader for that server, and its notices.
func open(t *testing.T, s *envtest.Server) (*Loader, *string) {
	notices := new(string)
	o := Options{Server: configs.Default().OpenEnv, Notify: func(text string) { *notices += text + "\n" }}
	o.Server.URL = s.Start(t).URL
	l := NewLoader(o)
	t.Cleanup(func() { l.Close() })
	return l, notices
}

func TestAServersGamesAreNamedBySplitOrSeed(t *testing.T) {
	listing, _ := open(t, &envtest.Server{Capacity: 1, Routes: map[string]string{
		"/fake/splits": `[{"name":"train"},{"name":"test"}]`, "/fake/tasks": `{"tasks":[{"task":"walk 0"},{"task":"walk 1"}]}`}})
	seeded, notices := open(t, &envtest.Server{})
	for _, c := range []struct {
		*Loader
		name, want string
	}{
		{listing, "", "[openenv:train/0 openenv:train/1]"},
		{listing, "openenv:test/1", "[openenv:test/1]"},
		{listing, "openenv:7-8", "[openenv:7 openenv:8]"},
		{listing, "openenv:7", "[openenv:7]"},
		{listing, "house:7", "[house:7]"},
		{listing, "openenv:dev", "splits are train, test"},
		{listing, "openenv:test/2", "has 2 tasks in test"},
		{seeded, "", "openenv:998 openenv:999]"},
		{seeded, "openenv:train", "no task list"},
		{seeded, "openenv:9-3", "first and last"},
		{seeded, "openenv:0-99999999999999999999", "first and last"},
		{NewLoader(Options{}), "openenv:1", "set openenv.url"},
	} {
		set, err := c.Load(t.Context(), c.name, 0)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(names(set))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q gives %.200s, want %s", c.name, got, c.want)
		}
	}
	if strings.Contains(*notices, "ignore the seed") {
		t.Errorf("the notices are\n%s", *notices)
	}
}

func TestAServerThatIgnoresTheSeedIsNoticed(t *testing.T) {
	w, notices := open(t, &envtest.Server{Answer: func(r envtest.Request) string {
		return envtest.Observation(fmt.Sprintf(`"text":"Find %d."`, r.Start), "null", false)
	}})
	if golden.Must(w.Load(t.Context(), "openenv:0-9", 0)); !strings.Contains(*notices, "ignore the seed") {
		t.Errorf("the notices are\n%s", *notices)
	}
}

func TestTypesAreLearnedForHoldoutAndAGameThatDoesNotStartIsCounted(t *testing.T) {
	w, _ := open(t, &envtest.Server{Capacity: 2, Answer: func(r envtest.Request) string {
		if r.Seed == 0 || r.Seed > 3 {
			return `{"type":"error","data":{"code":"EXECUTION_ERROR","message":"no such level"}}`
		}
		return envtest.Usual
	}})
	w.options.LearnTypes = true
	set := golden.Must(w.Load(t.Context(), "openenv:0-3", 0))
	got := set.String()
	for _, g := range set.Games {
		got += "; " + g.Task + " is " + g.Type
	}
	if want := "3 games; 1 skipped, which do not start; walk 1 is odd; walk 2 is even; walk 3 is odd"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if e := set.Openings(); len(e) != 1 || e[0].Env != nil || e[0].State.Observation != "walk 1\n\nGo on." {
		t.Errorf("the openings are %+v", e[0])
	}
	if _, err := w.Load(t.Context(), "openenv:4-99", 0); err == nil || !strings.Contains(err.Error(), "no such level") {
		t.Errorf("a set in which nothing starts gives %v", err)
	}
}

func TestOnlyAServerWithAnExpertDemonstrates(t *testing.T) {
	w, _ := open(t, &envtest.Server{Observation: "text:string"})
	for _, set := range []*Set{golden.Must(w.Load(t.Context(), "openenv:0", 0)), {}} {
		if _, err := set.Expert(t.Context(), 9); !errors.Is(err, ErrNoExpert) {
			t.Errorf("got %v", err)
		}
	}
}
