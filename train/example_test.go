package train_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/train"
)

// A job is a YAML file or a shipped recipe, with overrides as on the command line.
func ExampleSFT() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)
	job, err := configs.Load("quickstart",
		[]string{"dataset_name=house:0-19", "max_steps=2", "eval=null", "probe.episodes=0", "output_dir=" + dir})
	if err != nil {
		log.Fatal(err)
	}
	if err := train.SFT(context.Background(), job, train.WithLog(io.Discard)); err != nil {
		log.Fatal(err)
	}
	saved, _ := filepath.Glob(filepath.Join(dir, "checkpoint-*"))
	fmt.Println(filepath.Base(saved[0]))
	// Output: checkpoint-2
}

// fetch is a game of one step: take the thing that the task names.
type fetch struct{ thing string }

func newFetch(game int) env.Env { return fetch{[]string{"mug", "egg"}[game%2]} }

func (f fetch) Reset(context.Context) (env.State, error) {
	task := "take the " + f.thing
	return env.State{Task: task, Observation: "Your task is to: " + task, Admissible: []string{"take mug 1", "take egg 1"}}, nil
}

func (f fetch) Step(_ context.Context, command string) (env.State, error) {
	if command == "take "+f.thing+" 1" {
		return env.State{Done: true, Won: true, Reward: 1}, nil
	}
	return env.State{Done: true}, nil
}

func (fetch) Close() error { return nil }

// The job names the program's own games and rewards as go:NAME.
func ExampleGRPO() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)
	job, err := configs.LoadAs("grpo", "", []string{
		"model_name_or_path=scratch:house", "env.games=go:fetch", "reward_funcs=[env, go:brief]",
		"rollout.decoding=constrained", "max_steps=2", "probe.episodes=0", "output_dir=" + dir,
	})
	if err != nil {
		log.Fatal(err)
	}
	scored := 0
	brief := func(_ context.Context, e *env.Episode, _ map[string]json.RawMessage) (float64, error) {
		scored++
		return -0.01 * float64(len(e.Steps[0].Response)), nil
	}
	err = train.GRPO(context.Background(), job, train.WithGames("fetch", 20, newFetch), train.WithReward("brief", brief),
		train.WithLog(io.Discard))
	fmt.Println(scored, "episodes scored; error:", err)
	// Output: 16 episodes scored; error: <nil>
}
