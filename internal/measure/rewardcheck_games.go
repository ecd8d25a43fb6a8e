package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/stats"
)

// A fork is a step of the expert's winning episode, and episodes that go wrong there.
type fork struct {
	game  play.Game
	right *env.Episode
	step  int
	wrong []*env.Episode
}

// onGames holds two comparisons at one step of each game. Episodes that stop after the step show whether the reward knows the action
// itself. Those that are played out are what GRPO scores, and show whether losing can pay better than winning.
// CheckGameReward checks a reward on a fixed sample of the games. The error is [ErrNoTruth] if they have no expert.
func CheckGameReward(ctx context.Context, set *play.Set, scorer *reward.Scorer, o play.PlayOptions) (*RewardCheck, error) {
	n := localCases
	if play.IsRemote(set.Games[0].Name) {
		n = remoteCases
	}
	set, _ = rollout.Split(set, n)
	records, err := set.Demonstrate(ctx, o)
	if errors.Is(err, play.ErrNoExpert) {
		return nil, fmt.Errorf("%w: %w", ErrNoTruth, err)
	} else if err != nil {
		return nil, err
	}
	player := newDeviator(records)
	var forks []fork
	var deviations []*env.Episode
	unwon := 0
	for i, record := range records {
		if !record.Won || record.Lost != nil {
			unwon++
			continue
		}
		f, err := player.fork(set.Games[i], record.Episode)
		if err != nil {
			return nil, err
		} else if f.wrong != nil {
			forks, deviations = append(forks, f), append(deviations, f.wrong...)
		}
	}
	if forks == nil {
		return nil, fmt.Errorf("%w: of %d games the expert wins %d within env.max_steps, and none with a wrong action to try", ErrNoTruth,
			len(records), len(records)-unwon)
	}
	if err := env.Play(ctx, player, deviations, env.Rollout{Batch: o.Batch, MaxSteps: o.MaxSteps}); err != nil {
		return nil, err
	}

	r := &RewardCheck{About: fmt.Sprintf("the expert's action against up to %d wrong ones, at one step in each of %d games", mostWrong,
		len(forks))}
	r.leftOut(unwon, "games that the expert does not win")
	r.leftOut(len(records)-unwon-len(forks), "games with no wrong action to try")
	stopped, ended := r.comparisons(forks)
	if err := r.judge(ctx, scorer, "stopped there", stopped); err != nil {
		return nil, err
	}
	return r, r.judge(ctx, scorer, "played out", ended)
}

func (r *RewardCheck) comparisons(forks []fork) (stopped, ended []comparison) {
	failed, lucky := 0, 0
	for _, f := range forks {
		where := fmt.Sprintf("%s at step %d", f.game.Name, f.step+1)
		short, whole := comparison{where: where}, comparison{where: where}
		for _, e := range append([]*env.Episode{f.right}, f.wrong...) {
			if e.Lost != nil || len(e.Steps) <= f.step {
				failed++
				continue
			}
			said := e.Steps[f.step].Command
			short.add(reward.Played{Game: f.game, Episode: stopAfter(e, f.step)}, said)
			if e != f.right && e.State.Won {
				lucky++
			} else {
				whole.add(reward.Played{Game: f.game, Episode: e}, said)
			}
		}
		stopped, ended = append(stopped, short), append(ended, whole)
	}
	r.leftOut(failed, "wrong episodes that the environment lost or ended early")
	r.leftOut(lucky, "wrong episodes that won when played out")
	return stopped, ended
}

func stopAfter(e *env.Episode, step int) *env.Episode {
	stopped := *e
	if step+1 < len(e.Steps) {
		stopped.Steps, stopped.State = e.Steps[:step+1], e.Steps[step+1].State
	}
	return &stopped
}

// A deviator is the policy that follows a script in each episode, and then acts at random.
type deviator struct {
	scripts map[*env.Episode]script
	seen    []env.Action // the expert's, in any game: the choices where a state lists none
}

type script struct {
	actions []env.Action
	seed    uint64
}

func newDeviator(records []play.Record) *deviator {
	s := &deviator{scripts: map[*env.Episode]script{}}
	for _, record := range records {
		for _, step := range record.Episode.Steps {
			if !slices.ContainsFunc(s.seen, func(a env.Action) bool { return a.Command == step.Command }) {
				s.seen = append(s.seen, step.Action)
			}
		}
	}
	return s
}

func (s *deviator) choices(state env.State) (actions []env.Action) {
	if len(state.Admissible) == 0 || s.seen[0].Calls != nil {
		return s.seen
	}
	for _, command := range state.Admissible {
		actions = append(actions, env.Action{Response: command, Command: command})
	}
	return actions
}

// fork draws one of the steps at which something wrong can be done, and writes a script for each of a few such actions.
func (s *deviator) fork(g play.Game, right *env.Episode) (f fork, err error) {
	for _, step := range stats.Order("fork", right.Seed, 0, len(right.Steps)) {
		f = fork{game: g, right: right, step: step}
		choices := s.choices(right.Steps[step].State)
		for _, i := range stats.Order("wrong", right.Seed, step, len(choices)) {
			var actions []env.Action
			for _, before := range right.Steps[:step] {
				actions = append(actions, before.Action)
			}
			actions = append(actions, choices[i])
			if wrong, err := f.endsWrong(actions); err != nil {
				return f, err
			} else if wrong {
				e := g.Episode()
				s.scripts[e] = script{actions, right.Seed + uint64(i)}
				if f.wrong = append(f.wrong, e); len(f.wrong) == mostWrong {
					break
				}
			}
		}
		if f.wrong != nil {
			break
		}
	}
	return f, nil
}

// endsWrong judges the action at the fork. Only heed's own expert knows every right one; a server's names just its own.
func (f fork) endsWrong(actions []env.Action) (bool, error) {
	native := f.game.Native()
	if native == nil {
		return actions[f.step].Command != f.right.Steps[f.step].Command, nil
	}
	var commands []string
	for _, a := range actions {
		commands = append(commands, a.Command)
	}
	wrong, err := native.Wrong(commands, native.Task().Sentence)
	return err == nil && wrong[f.step], err
}

func (s *deviator) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	actions := make([]env.Action, len(episodes))
	for i, e := range episodes {
		if script, step := s.scripts[e], len(e.Steps); step < len(script.actions) {
			actions[i] = script.actions[step]
		} else {
			choices := s.choices(e.State)
			actions[i] = choices[stats.Draw("stray", script.seed, step, 0)%uint64(len(choices))]
		}
	}
	return actions, nil
}

func (*deviator) End(*env.Episode) {}
