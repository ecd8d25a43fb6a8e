package play

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld"
)

// A replay is a row played again in its game. It implements [env.Replay].
type replay struct {
	*alfworld.Game
	episode   *data.Episode
	exchanges []data.Exchange
	commands  []string
	detours   func() ([]bool, error)    // the commands that are wrong under the row's own task
	rooms     map[string]*alfworld.Game // the same room under other tasks; nil for one that can't be done there
}

// Replay implements [env.Expert].
func (x *Expert) Replay(e *data.Episode) (env.Replay, error) {
	g, err := x.game(e)
	if err != nil {
		return nil, err
	}
	r := &replay{Game: g, episode: e, exchanges: e.Exchanges(""), rooms: map[string]*alfworld.Game{}}
	for _, x := range r.exchanges {
		r.commands = append(r.commands, x.Action)
	}
	r.detours = sync.OnceValues(func() ([]bool, error) { return g.Wrong(r.commands, e.Task) })
	return r, nil
}

// Verify allows a row to add lines of its own, or words before the game's, and to word the task otherwise.
func (r *replay) Verify(ctx context.Context) (map[int][]string, error) {
	game, admissible := r.Start(), map[int][]string{}
	for _, x := range r.exchanges {
		state := game.State()
		shown, _, _ := strings.Cut(alfworld.TrimBanner(state.Observation), "Your task is to: ")
		if shown = strings.TrimSpace(shown); !endsLine(x.Observation, shown) {
			return nil, fmt.Errorf("%s was not played in %s: before response %d the game shows %.200q, but the row has %.200q; "+
				"check column %q, and that env.games has the release of the games that was played",
				r.episode.Where, r.Name(), x.Index+1, shown, x.Observation, data.GameColumn)
		}
		admissible[x.Index] = state.Admissible
		if _, err := game.Step(ctx, x.Action); err != nil {
			return nil, fmt.Errorf("%s: %w", r.episode.Where, err)
		}
	}
	return admissible, nil
}

// endsLine reports whether text has sentence, and does not go on with it: "shelf has egg" is not "shelf has egg mug".
func endsLine(text, sentence string) bool {
	_, rest, found := strings.Cut(text, sentence)
	rest, _, _ = strings.Cut(rest, "\n")
	return found && (strings.HasSuffix(sentence, ".") || strings.TrimSpace(rest) == "")
}

func (r *replay) Understands(task string) bool {
	_, err := r.ParseTask(task)
	return err == nil
}

func (r *replay) MadeWrong(task string) (steps []int, err error) {
	if !r.Understands(r.episode.Task) || !r.Understands(task) {
		return nil, nil
	}
	detours, err := r.detours()
	if err != nil {
		return nil, err
	}
	wrong, err := r.Wrong(r.commands, task)
	for i := range wrong {
		if wrong[i] && !detours[i] {
			steps = append(steps, r.exchanges[i].Index)
		}
	}
	return steps, err
}

func (r *replay) Right(task string, step int) ([]string, error) {
	t, err := r.ParseTask(task)
	if err != nil {
		return nil, err
	}
	game := r.Start()
	for _, x := range r.exchanges {
		if x.Index >= step {
			break
		}
		if _, err := game.Step(context.Background(), x.Action); err != nil {
			return nil, err
		}
	}
	return game.Right(t), nil
}

// meaning is what a task asks for, whatever its words. One that is not understood has no type.
func (r *replay) meaning(task string) alfworld.Task {
	t, _ := r.ParseTask(task)
	t.Sentence = ""
	return t
}

func (r *replay) Possible(known, heldOut []string) [][]string {
	heldTypes, meanings := map[string]bool{}, make([]alfworld.Task, len(known))
	for _, task := range heldOut {
		heldTypes[r.meaning(task).Type] = true
	}
	for i, task := range known {
		meanings[i] = r.meaning(task)
		delete(heldTypes, meanings[i].Type)
	}
	var ofHeldTypes, amongKnown, all []string
	possible := map[alfworld.Task]bool{}
	for _, t := range r.Tasks() {
		if all = append(all, t.Sentence); heldTypes[t.Type] {
			ofHeldTypes = append(ofHeldTypes, t.Sentence)
		}
		t.Sentence = ""
		possible[t] = true
	}
	for i, task := range known {
		if possible[meanings[i]] {
			amongKnown = append(amongKnown, task)
		}
	}
	return [][]string{ofHeldTypes, amongKnown, all}
}

func (r *replay) CanFinish(task string) bool { return r.room(task) != nil }

func (r *replay) room(task string) *alfworld.Game {
	g, tried := r.rooms[task]
	if !tried {
		if t, err := r.ParseTask(task); err == nil && r.meaning(task) != r.meaning(r.episode.Task) {
			g, _ = r.WithTask(t) // it fails for a task that can't be done here
		}
		r.rooms[task] = g
	}
	return g
}

func (r *replay) Finish(task string, from, maxSteps int) ([]data.Exchange, error) {
	return r.finish(r.room(task), r.commands[:from-r.exchanges[0].Index], maxSteps)
}

func (r *replay) CanFollow(task string) bool {
	return r.meaning(task).Object != r.meaning(r.episode.Task).Object && r.CanFinish(task)
}

func (r *replay) Follow(task string, maxSteps int) ([]data.Exchange, error) {
	return r.finish(r.room(task), r.commands, maxSteps)
}

// finish plays some commands in a game of the same room, and returns how the expert goes on.
// That is nil unless it wins within maxSteps in all.
func (r *replay) finish(g *alfworld.Game, kept []string, maxSteps int) (exchanges []data.Exchange, err error) {
	game := g.Start()
	for i := 0; i < maxSteps && !game.State().Won; i++ {
		var command string
		if i < len(kept) {
			command = kept[i]
		} else if right := game.Right(g.Task()); len(right) > 0 {
			command = right[0]
			exchanges = append(exchanges, r.exchange(i, game.State(), command))
		} else {
			break
		}
		if _, err := game.Step(context.Background(), command); err != nil {
			return nil, fmt.Errorf("%s: %w", r.episode.Where, err)
		}
	}
	if !game.State().Won {
		return nil, nil
	}
	return exchanges, nil
}

// exchange is command number i of a game, as a step of the row.
func (r *replay) exchange(i int, state env.State, command string) data.Exchange {
	return data.Exchange{Index: r.exchanges[0].Index + i, Observation: state.Observation, Action: command, Admissible: state.Admissible}
}
