package play

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/stats"
)

func (r *replay) Recover(draw func(string) uint64, maxSteps int) (exchanges []data.Exchange, err error) {
	game, player := r.Start(), blunderer{draw: draw, made: map[string][]string{}}
	for !game.State().Won {
		right := game.Right(r.Task())
		if len(right) == 0 || len(exchanges) >= maxSteps {
			return nil, nil
		}
		possible, err := game.Mistakes()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.episode.Where, err)
		}
		mistake := player.mistake(possible, len(exchanges))
		commands := mistake
		if mistake == nil {
			commands = right[:1]
		}
		for _, command := range commands {
			x := r.exchange(len(exchanges), game.State(), command)
			x.Mistake = mistake != nil
			exchanges = append(exchanges, x)
			if _, err := game.Step(context.Background(), command); err != nil {
				return nil, fmt.Errorf("%s: %w", r.episode.Where, err)
			}
		}
	}
	if len(player.made) == 0 {
		return nil, nil
	}
	return exchanges, nil
}

// A blunderer makes no mistake twice.
type blunderer struct {
	draw func(purpose string) uint64
	made map[string][]string // by kind
}

// mistake draws the commands of the one to make at a step, or nil.
func (b blunderer) mistake(possible alfworld.Mistakes, step int) []string {
	for _, kind := range []struct {
		name   string
		among  [][]string
		chance float64 // at a step where it can be made
		most   int     // in a game, since mistakes cost tokens and are not trained
	}{
		{"object", possible.Object, 0.45, 1},
		{"appliance", possible.Appliance, 0.6, 2},
		{"revisit", possible.Revisit, 0.5, 2},
		{"place", possible.Place, 0.5, 3},
	} {
		purpose, made := fmt.Sprint(kind.name, " at ", step), b.made[kind.name]
		commands := stats.Pick(kind.among, b.draw("which "+purpose))
		if commands != nil && len(made) < kind.most && !slices.Contains(made, commands[0]) && stats.Uniform(b.draw(purpose)) < kind.chance {
			b.made[kind.name] = append(made, commands[0])
			return commands
		}
	}
	return nil
}
