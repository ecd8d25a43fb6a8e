//go:build integration

package openenv

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heed/heed/env"
)

// atFirst gives a command once, in the second step of an episode, and otherwise says "go".
func atFirst(command string) rule {
	return func(e *env.Episode) (a env.Action) {
		if a.Command = "go"; len(e.Steps) == 1 {
			a.Command, command = command, "go"
		}
		return a
	}
}

func TestARealServerInTrouble(t *testing.T) {
	python := os.Getenv("HEED_ENVS_PYTHON")
	if python == "" {
		t.Fatal("set HEED_ENVS_PYTHON to a Python with the packages of .ci/envs.txt")
	}
	var notices string
	owner := connect(t, Options{Command: []string{python, "trouble.py", "{port}"}, Dir: "testdata",
		Notify: func(text string) { notices += text + "\n" }})
	at := func(path string) string { return owner.server.String() + path }

	t.Run("task list", func(t *testing.T) {
		splits, errSplits := owner.Splits(t.Context())
		games, err := owner.Games(t.Context(), "far away")
		if err := errors.Join(errSplits, err); err != nil || !slices.Equal(splits, []string{"train", "far away"}) || len(games) != 3 ||
			games[2].Task != "walk 2" || games[2].Type != "far away" {
			t.Errorf("got %q and %+v, %v", splits, games, err)
		}
		if splits, err := connect(t, Options{URL: at("/sums")}).Splits(t.Context()); splits != nil || err != nil {
			t.Errorf("a server with no list gives %q, %v", splits, err)
		}
	})
	t.Run("wrong field", func(t *testing.T) {
		_, err := Connect(t.Context(), Options{URL: at(""), Fields: Fields{Observation: "text"}})
		says(t, err, "has screen, task")
	})
	t.Run("full", func(t *testing.T) {
		winAll(t, connect(t, Options{URL: at("")}), script("go"), 20)
		winAll(t, connect(t, Options{URL: at("/one")}), script("go"), 20)
		_, err := play(t, connect(t, Options{URL: at("/one"), Wait: 200 * time.Millisecond}), script("go"), 2)
		if says(t, err, "CAPACITY_REACHED"); !errors.Is(err, env.ErrDown) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("slow", func(t *testing.T) {
		winAll(t, connect(t, Options{URL: at("")}), script("dawdle"), 5)
		// The step that timed out holds the server's one place until it ends.
		c := connect(t, Options{URL: at("/one"), Timeout: 2 * time.Second})
		winAll(t, c, atFirst("sleep"), 3)
		if c.pool.refused.IsZero() {
			t.Error("no step timed out")
		}
	})
	t.Run("nonsense", func(t *testing.T) {
		c := connect(t, Options{URL: at("/one")})
		for command, want := range map[string]string{"raise": "boom", "none": "NoneType", "bad field": "[screen]",
			"bad reward": `reward is "high"`} {
			says(t, playOne(t, c, script(command)).Lost, want)
		}
		if e := playOne(t, c, script("a command that is too long", "go")); e.Lost != nil || !e.State.Won ||
			!strings.Contains(e.Steps[1].Observation, "at most 12 characters") {
			t.Errorf("an action that the server's validation refuses gives %+v", e)
		}
	})
	t.Run("validators", func(t *testing.T) {
		c := connect(t, Options{URL: at("/one")})
		e := c.Episode(Game{Seed: 2})
		err := env.Play(t.Context(), script("fly", "go", "swim", "go", "dig", "go"), []*env.Episode{e}, env.Rollout{Batch: 1, MaxSteps: 9})
		if err != nil || e.Lost != nil || !e.State.Won || e.Return() != 1.5 || len(e.Steps) != 6 {
			t.Fatalf("got %+v, %v", e, err)
		}
		for i, step := range e.Steps {
			if step.Valid() != (i%2 == 1) {
				t.Errorf("%q is valid: %v", step.Command, step.Valid())
			}
		}
	})
	t.Run("list_tools and call_tool", func(t *testing.T) {
		c := connect(t, Options{URL: at("/sums"), Fields: Fields{Task: "metadata.message"}})
		e := playOne(t, c, script(`[{"name":"add","arguments":{"a":"x"}},{"name":"add","arguments":{"a":2,"b":3}}]`, "It is 5."))
		if e.Lost != nil || len(e.Steps) != 2 {
			t.Fatalf("got %+v", e)
		}
		if tools := string(e.First().Tools); turns(e.First()) != "user: Add 2 and 3." || !strings.Contains(tools,
			`"name":"add","description":"Add two numbers.","parameters":{`) || !strings.Contains(tools, `"b":{"type":"integer"}`) {
			t.Errorf("the model was shown %s, with %s", turns(e.First()), tools)
		}
		if got := turns(e.Steps[1].State); !strings.HasPrefix(got, "tool: Error: ") || !strings.HasSuffix(got, " | tool: 5") ||
			!e.State.Won || e.Return() != 1 {
			t.Errorf("the results are %s, and the end %+v", got, e.State)
		}
	})
	t.Run("killed and started again", func(t *testing.T) {
		winAll(t, owner, atFirst("kill"), 8)
		if !strings.Contains(notices, "died; it ended with signal: killed") {
			t.Errorf("the notices are\n%s", notices)
		}
	})
	t.Run("killed for good", func(t *testing.T) {
		owner.pool.close()
		episodes, err := play(t, connect(t, Options{URL: at(""), Wait: 300 * time.Millisecond}), atFirst("kill"), 3)
		if !errors.Is(err, env.ErrDown) || !episodes[0].State.Won || episodes[1].State.Done {
			t.Errorf("got %v, after %+v", err, episodes[1])
		}
	})
}
