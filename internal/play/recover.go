package play

import (
	"context"
	"fmt"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/stats"
)

// The chance of each kind of mistake, at a step where it can be made.
const (
	wrongObject    = 0.45
	wrongAppliance = 0.6
	wrongPlace     = 0.5
)

func (r *replay) Recover(draw func(string) uint64, maxSteps int) (exchanges []data.Exchange, err error) {
	game, player := r.Start(), blunderer{draw: draw, made: map[string]bool{}}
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

// A blunderer makes no mistake twice, and carries off one wrong object at most, since that takes several steps.
type blunderer struct {
	draw    func(purpose string) uint64
	made    map[string]bool
	carried bool
}

// mistake draws the commands of the one to make at a step, or nil.
func (b *blunderer) mistake(possible alfworld.Mistakes, step int) []string {
	attempt := func(kind string, chance float64, among [][]string) []string {
		purpose := fmt.Sprint(kind, " at ", step)
		commands := stats.Pick(among, b.draw("which "+purpose))
		if commands == nil || b.made[fmt.Sprint(commands)] || stats.Uniform(b.draw(purpose)) >= chance {
			return nil
		}
		b.made[fmt.Sprint(commands)] = true
		return commands
	}
	if !b.carried {
		if commands := attempt("object", wrongObject, possible.Object); commands != nil {
			b.carried = true
			return commands
		}
	}
	if commands := attempt("appliance", wrongAppliance, possible.Appliance); commands != nil {
		return commands
	}
	return attempt("place", wrongPlace, possible.Place)
}
