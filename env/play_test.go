package env_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/env/alfworld"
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
