// Command alfworld times heed's ALFWorld engine beside the official one, on the same
// games and commands, and checks that both say the same. See dev/bench/README.md.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld"
)

//go:embed official.py
var officialScript string

const stepsPerWalk = 30

type walk struct {
	File     string   `json:"file"`
	Commands []string `json:"commands"`
}

// result is the seconds that one pass over the walks takes, and the states that it meets.
type result struct {
	Loading, Stepping float64
	States            []env.State
}

func main() {
	python := flag.String("python", "python3", "a Python with alfworld and textworld[pddl]")
	count := flag.Int("games", 20, "how many games to play")
	flag.Parse()
	if flag.NArg() != 1 || *count < 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./dev/bench/alfworld [-python PATH] [-games N] FOLDER")
		os.Exit(2)
	}
	if err := run(context.Background(), *python, flag.Arg(0), *count); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, python, folder string, count int) error {
	runtime.GOMAXPROCS(1) // one core, garbage collection included, as the official engine has
	walks, err := drawWalks(ctx, folder, count)
	if err != nil {
		return err
	}
	ours, err := timeNative(ctx, walks)
	if err != nil {
		return err
	}
	theirs, err := timeOfficial(ctx, python, walks)
	if err != nil {
		return err
	}
	if len(ours.States) != len(theirs.States) {
		return fmt.Errorf("heed met %d states, the official engine %d", len(ours.States), len(theirs.States))
	}
	for i, a := range ours.States {
		if b := theirs.States[i]; a.Observation != b.Observation || a.Won != b.Won || !slices.Equal(a.Admissible, b.Admissible) {
			return fmt.Errorf("%s, step %d:\nheed:     %+v\nofficial: %+v", walks[i/(stepsPerWalk+1)].File, i%(stepsPerWalk+1), a, b)
		}
	}
	games, steps := float64(len(walks)), float64(len(walks)*stepsPerWalk)
	fmt.Printf("%.0f games, %.0f steps, one core; all states are identical\n\n", games, steps)
	fmt.Println("| | official | heed | times faster |\n|---|---|---|---|")
	fmt.Printf("| steps/s | %.1f | %.0f | %.0f |\n", steps/theirs.Stepping, steps/ours.Stepping, theirs.Stepping/ours.Stepping)
	fmt.Printf("| load and reset, ms | %.0f | %.2f | %.0f |\n", 1e3*theirs.Loading/games, 1e3*ours.Loading/games, theirs.Loading/ours.Loading)
	return nil
}

// drawWalks picks games evenly, and in each takes the expert's command or, half the
// time, any admissible one. None is refused, since a refusal costs heed nothing.
func drawWalks(ctx context.Context, folder string, count int) ([]walk, error) {
	games, err := new(alfworld.Loader).LoadAll(ctx, folder)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(games[0].Name()); err != nil {
		return nil, fmt.Errorf("the official engine needs an unpacked folder of games: %w", err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	walks := make([]walk, min(count, len(games)))
	for i := range walks {
		game := games[i*len(games)/len(walks)]
		walks[i].File = game.Name()
		for e := game.Start(); len(walks[i].Commands) < stepsPerWalk; {
			admissible := e.State().Admissible
			command := admissible[random.IntN(len(admissible))]
			if right := e.Right(game.Task()); len(right) > 0 && random.IntN(2) == 0 {
				command = right[0]
			}
			if _, err := e.Step(ctx, command); err != nil {
				return nil, err
			}
			walks[i].Commands = append(walks[i].Commands, command)
		}
	}
	return walks, nil
}

// timeNative averages over many passes. Each has a new Loader, and so parses the rules once.
func timeNative(ctx context.Context, walks []walk) (result, error) {
	const passes = 50
	var r result
	for range passes {
		var loader alfworld.Loader
		r.States = r.States[:0]
		for _, w := range walks {
			start := time.Now()
			game, err := loader.Load(ctx, w.File)
			if err != nil {
				return r, err
			}
			e := game.Start()
			r.States = append(r.States, e.State())
			r.Loading += time.Since(start).Seconds() / passes

			start = time.Now()
			for _, command := range w.Commands {
				state, err := e.Step(ctx, command)
				if err != nil {
					return r, err
				}
				r.States = append(r.States, state)
			}
			r.Stepping += time.Since(start).Seconds() / passes
		}
	}
	return r, nil
}

func timeOfficial(ctx context.Context, python string, walks []walk) (r result, err error) {
	input, err := json.Marshal(walks)
	if err != nil {
		return r, err
	}
	cmd := exec.CommandContext(ctx, python, "-c", officialScript)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return r, fmt.Errorf("the official engine failed (dev/bench/README.md says how to install it): %w", err)
	}
	err = json.Unmarshal(output, &r)
	return r, err
}
