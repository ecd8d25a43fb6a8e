package train

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/golden"
)

// door is won by opening it, and counts the environments that are open.
type door struct{ open *int }

func (d door) Reset(context.Context) (env.State, error) {
	return env.State{Task: "get in", Observation: "Your task is to: get in", Admissible: []string{"open", "wait"}}, nil
}

func (d door) Step(_ context.Context, command string) (env.State, error) {
	if command == "open" {
		return env.State{Done: true, Won: true, Reward: 1}, nil
	}
	return env.State{Done: true}, nil
}

func (d door) Close() error { *d.open--; return nil }

func doors(open *int) Option {
	return WithGames("door", 10, func(int) env.Env { *open++; return door{open} })
}

func constant(score float64, err error) Option {
	return WithReward("mine", func(context.Context, *env.Episode, map[string]json.RawMessage) (float64, error) { return score, err })
}

func TestAProgramsOwnGamesAndRewardAreLearnedResumedAndClosed(t *testing.T) {
	t.Parallel()
	settings := []string{"env.games=go:door", "eval.games={all: 'go:gate'}", "eval.decoding=constrained", "eval.temperature=1",
		"rollout.decoding=constrained",
		"reward_funcs=[env, go:mine]", "reward_weights=[1, 2]", "lr_scheduler_type=constant", "max_steps=12", "save_steps=6"}
	open := 0
	gates := WithGames("gate", 10, func(int) env.Env { open++; return door{&open} })
	options := []Option{doors(&open), gates, constant(0.25, nil), WithLog(io.Discard)}
	whole, parted := newGRPOJob(t, settings...), newGRPOJob(t, append(settings, "max_steps=6")...)
	check(t, GRPO(t.Context(), whole, options...))
	lines := golden.Must(golden.Metrics(whole.OutputDir))
	first, last := lines[0]["eval/all/success"].(float64), lines[12]
	if first > 0.8 || last["eval/all/success"] != 1.0 || last["rewards/go:mine/mean"] != 0.25 ||
		last["reward"] != last["rewards/env/mean"].(float64)+0.5 {
		t.Errorf("success began at %g, and the run ends with %v", first, last)
	}

	check(t, GRPO(t.Context(), parted, options...))
	wantError(t, Resume(t.Context(), parted.OutputDir, []string{"max_steps=12"}, WithLog(io.Discard)), "go:door", "train.WithGames")
	check(t, Resume(t.Context(), parted.OutputDir, []string{"max_steps=12"}, options...))
	wantSameBits(t, parted, whole)
	if open != 0 {
		t.Errorf("%d environments were left open", open)
	}
}

func TestMistakesWithOptions(t *testing.T) {
	t.Parallel()
	broken, quiet, open := errors.New("no judge"), WithLog(io.Discard), 0
	run := func(option Option, overrides ...string) error {
		return GRPO(t.Context(), newGRPOJob(t, append(overrides, "env.max_steps=1")...), option, quiet)
	}
	wantError(t, run(doors(&open)), `WithGames("door") would not be used`)
	wantError(t, run(WithGames("door", 0, nil), "env.games=go:door"), "at least one game")
	wantError(t, run(constant(0, nil)), `WithReward("mine") would not be used`)
	wantError(t, run(quiet, "reward_funcs=go:mine"), "train.WithReward")
	wantError(t, run(constant(math.Inf(1), nil), "reward_funcs=go:mine"), "must be finite")
	if err := run(constant(0, broken), "reward_funcs=go:mine"); !errors.Is(err, broken) {
		t.Errorf("got %v, want the reward's own error", err)
	}
}

func TestARewardIsGivenItsRow(t *testing.T) {
	t.Parallel()
	var types []string
	record := WithReward("mine", func(_ context.Context, _ *env.Episode, row map[string]json.RawMessage) (float64, error) {
		types = append(types, string(row["task_type"]))
		return 0, nil
	})
	job := newGRPOJob(t, "env=null", "dataset_name="+dataFile(t, episodes()[:2]...), "reward_funcs=go:mine")
	check(t, GRPO(t.Context(), job, record, WithLog(io.Discard)))
	if slices.Sort(types); !slices.Equal(slices.Compact(types), []string{`"heat"`, `"put"`}) {
		t.Errorf("got the rows %v", types)
	}
}
