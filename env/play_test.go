package env_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld"
)

// countdown is won after a number of commands.
type countdown struct{ left, closed int }

func (c *countdown) Reset(context.Context) (env.State, error) { return env.State{}, nil }

func (c *countdown) Step(context.Context, string) (env.State, error) {
	c.left--
	return env.State{Won: c.left == 0, Done: c.left == 0}, nil
}

func (c *countdown) Close() error { c.closed++; return nil }

func countdowns(lengths ...int) (episodes []*env.Episode) {
	for i, n := range lengths {
		episodes = append(episodes, &env.Episode{Env: &countdown{left: n}, Name: string(rune('a' + i))})
	}
	return episodes
}

// witness notes the names in each batch, and of the episodes ended.
type witness struct {
	batches []string
	ended   string
	resigns string
}

func (w *witness) Act(_ context.Context, episodes []*env.Episode) (actions []env.Action, _ error) {
	names := ""
	for _, e := range episodes {
		names, actions = names+e.Name, append(actions, env.Action{Resign: e.Name == w.resigns})
	}
	w.batches = append(w.batches, names)
	return actions, nil
}

func (w *witness) End(e *env.Episode) { w.ended += e.Name }

func TestAnEndedGameGivesItsPlaceToTheNext(t *testing.T) {
	episodes, w := countdowns(1, 9, 2, 5, 4), &witness{resigns: "d"}
	if err := env.Play(t.Context(), w, episodes, env.Rollout{Batch: 2, MaxSteps: 4}); err != nil {
		t.Fatal(err)
	}
	if want := []string{"ab", "bc", "bc", "bd", "e", "e", "e", "e"}; !slices.Equal(w.batches, want) || w.ended != "acbde" {
		t.Errorf("batches %q, ended %q; want %q and acbde", w.batches, w.ended, want)
	}
	for i, want := range []string{"1 true", "4 false", "2 true", "0 false", "4 true"} {
		e := episodes[i]
		if got := fmt.Sprint(len(e.Steps), e.State.Won); got != want || e.Env.(*countdown).closed != 1 {
			t.Errorf("%s: steps and win %s, want %s; closed %d times", e.Name, got, want, e.Env.(*countdown).closed)
		}
	}
}

func TestCancellingEndsTheGamesInPlayAndBeginsNoMore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := &witness{}
	err := env.Play(ctx, w, countdowns(9, 9, 9), env.Rollout{Batch: 2, MaxSteps: 9, Progress: func(int, int) { cancel() }})
	if !errors.Is(err, context.Canceled) || len(w.batches) != 1 || w.ended != "ab" {
		t.Errorf("error %v after batches %q, ended %q", err, w.batches, w.ended)
	}
}

func ExamplePlay() {
	ctx := context.Background()
	games, err := new(alfworld.Loader).LoadAll(ctx, "house:6-7")
	if err != nil {
		panic(err)
	}
	episodes := []*env.Episode{games[0].Episode(), games[1].Episode()}
	if err := env.Play(ctx, alfworld.Expert{}, episodes, env.Rollout{Batch: 2, MaxSteps: 50}); err != nil {
		panic(err)
	}
	for _, e := range episodes {
		fmt.Println(e.Name, e.State.Won)
	}
	// Output:
	// house:6 true
	// house:7 true
}

// fragile is a countdown whose steps fail while it has failures left.
type fragile struct {
	countdown
	length, failures int
	first            env.State
	commands         []string
}

func (f *fragile) Reset(context.Context) (env.State, error) {
	f.left = f.length
	return f.first, nil
}

func (f *fragile) Step(ctx context.Context, command string) (env.State, error) {
	if f.commands = append(f.commands, command); f.left == 1 && f.failures > 0 {
		f.failures--
		return env.State{}, fmt.Errorf("no answer: %w", env.ErrLost)
	}
	return f.countdown.Step(ctx, command)
}

func TestALostEpisodeIsEndedAndStartedAgainAndAtLastLeftOut(t *testing.T) {
	again, gone := &fragile{length: 2, failures: 2, first: env.State{Task: "its own"}}, &fragile{length: 1, failures: 3}
	a, b, w := &env.Episode{Env: again, Name: "a", Task: "given"}, &env.Episode{Env: gone, Name: "b", Task: "given"}, &witness{}
	if err := env.Play(t.Context(), w, []*env.Episode{a, b}, env.Rollout{Batch: 1, MaxSteps: 2}); err != nil {
		t.Fatal(err)
	}
	if a.Lost != nil || !a.State.Won || len(a.Steps) != 2 || a.Task != "its own" || !errors.Is(b.Lost, env.ErrLost) || b.Task != "given" {
		t.Errorf("got %+v and %+v", a, b)
	}
	if w.ended != "aaabbb" || again.closed != 1 || gone.closed != 1 {
		t.Errorf("ended %q, and closed %d and %d times", w.ended, again.closed, gone.closed)
	}
}

func TestAnEpisodeThatIsDoneAtItsResetIsNotActedIn(t *testing.T) {
	done := func(name string) *env.Episode {
		return &env.Episode{Env: &fragile{first: env.State{Done: true}}, Name: name}
	}
	w := &witness{}
	if err := env.Play(t.Context(), w, slices.Concat([]*env.Episode{done("x"), done("y"), done("z")}, countdowns(1)),
		env.Rollout{Batch: 2, MaxSteps: 2}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(w.batches, []string{"a"}) || w.ended != "xyza" {
		t.Errorf("batches %q, ended %q", w.batches, w.ended)
	}
}

// recital gives its actions in turn.
type recital []env.Action

func (r recital) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	return []env.Action{r[len(episodes[0].Steps)]}, nil
}

func (recital) End(*env.Episode) {}

func TestABadCallNeverReachesAnEnvironmentWithTools(t *testing.T) {
	const add, sub = `[{"name":"add"}]`, `[{"name":"add"},{"name":"sub"}]`
	actions := recital{{Command: "cut of", Malformed: true}, {Command: sub, Calls: env.ParseCalls(sub)}, {Command: add},
		{Command: add, Calls: env.ParseCalls(add)}}
	with, without := &fragile{length: 9, first: env.State{Tools: []byte(`[{"function":{"name":"add"}}]`)}}, &fragile{length: 9}
	episodes := []*env.Episode{{Env: with}, {Env: without}}
	if err := env.Play(t.Context(), actions, episodes, env.Rollout{Batch: 1, MaxSteps: 4}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(with.commands, []string{add}) || len(without.commands) != 4 {
		t.Errorf("sent %q with tools, and %q without", with.commands, without.commands)
	}
	steps := episodes[0].Steps
	for i, told := range []string{"could not be read", `no tool "sub", and nothing was done. The tools are: add.`, "could not be read"} {
		if !steps[i].Malformed || steps[i].Valid() || !strings.Contains(steps[i+1].Observation, told) {
			t.Errorf("step %d is %+v, and is answered %q", i, steps[i].Action, steps[i+1].Observation)
		}
	}
	if !steps[3].Valid() {
		t.Error("a good call is not valid")
	}
}
