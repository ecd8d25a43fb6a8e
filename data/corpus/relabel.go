package corpus

import (
	"context"
	"errors"
	"fmt"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/stats"
)

// prepareRelabelling says how many rows can be relabelled, which takes playing them.
func (a *augmenter) prepareRelabelling(ctx context.Context) error {
	c := a.corpus
	episodes := make([]*data.Episode, len(c.rows))
	for i, r := range c.rows {
		episodes[i] = r.Episode
	}
	a.tasks = perturb.NewIndex(tasksOf(episodes))
	tried, err := inParallel(ctx, c.sample(), func(r *row) (*row, error) { return a.relabel(r, 0) })
	if err != nil {
		return err
	}
	done := 0
	for _, r := range tried {
		done += oneIf(r != nil)
	}
	if done == 0 {
		return fmt.Errorf("%s: augmentation.relabel can relabel none of a sample of %s: it needs tasks worded as their games word them, responses that are "+
			"bare commands, and another training task that the expert can finish in the same room within env.max_steps %d", a.job.Dataset, plural(len(tried), "row"), a.job.Env.MaxSteps)
	}
	c.notices = append(c.notices, fmt.Sprintf("the expert can relabel %d of a sample of %s", done, plural(len(tried), "row")))
	return nil
}

// replay is nil for a row without a task that the expert understands.
func (a *augmenter) replay(r *row) (*replay, error) {
	if !r.hasTask(a.job) {
		return nil, nil
	}
	played, err := a.corpus.games.replay(r.Episode)
	if errors.Is(err, alfworld.ErrUnknownTask) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &played, nil
}

// relabel keeps the row up to a step that a near task makes wrong, and has the expert finish that task. It is nil if that can't be done.
func (a *augmenter) relabel(r *row, epoch int) (*row, error) {
	played, err := a.replay(r)
	if played == nil {
		return nil, err
	}
	own, _ := played.ParseTask(r.Task) // the replay has understood it
	rooms := map[string]*alfworld.Game{}
	room := func(sentence string) *alfworld.Game { // nil for a task that is the row's own, or can't be done here
		g, tried := rooms[sentence]
		if !tried {
			t, err := played.ParseTask(sentence)
			if own.Sentence = t.Sentence; err == nil && t != own {
				g, _ = played.WithTask(t)
			}
			rooms[sentence] = g
		}
		return g
	}
	near := a.tasks.Nearest(r.Task, a.job.Perturbation.Neighbours, a.corpus.seed, func(sentence string) bool { return room(sentence) == nil })
	for _, task := range shuffle(near, func(task string) uint64 { return stats.Draw(task, a.corpus.seed, epoch, r.Row) }) {
		wrong, err := played.madeWrong(task)
		if err != nil {
			return nil, err
		}
		var cuts []int
		for i, isWrong := range wrong {
			if isWrong {
				cuts = append(cuts, i)
			}
		}
		if cuts == nil {
			continue
		}
		exchanges, err := played.finish(room(task), pick(cuts, a.draw("cut", r, epoch)), a.job.Env.MaxSteps)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Where, err)
		}
		if exchanges == nil {
			continue
		}
		if continued := r.Retasked(task).Continued(exchanges, false); continued != nil {
			return a.plan(continued)
		}
	}
	return nil, nil
}

// finish plays the first commands of the replay in another game of the same room, and returns how the expert goes on.
// That is nil unless it wins within so many steps in all.
func (r replay) finish(g *alfworld.Game, kept, steps int) (exchanges []data.Exchange, err error) {
	play := g.Start()
	for i := 0; i < steps && !play.State().Won; i++ {
		var command string
		if i < kept {
			command = r.commands[i]
		} else if right := play.Right(g.Task()); len(right) > 0 {
			command = right[0]
			exchanges = append(exchanges, data.Exchange{Index: r.exchanges[0].Index + i, Observation: play.State().Observation, Action: command, Admissible: play.State().Admissible})
		} else {
			break
		}
		if _, err := play.Step(context.Background(), command); err != nil {
			return nil, err
		}
	}
	if !play.State().Won {
		return nil, nil
	}
	return exchanges, nil
}
