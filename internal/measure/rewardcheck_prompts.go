package measure

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/stats"
)

// A question is a row with its answer, and answers of other rows that are wrong for it.
type question struct {
	game  play.Game
	key   reward.Key
	wrong []string
}

// CheckPromptReward checks a reward on a fixed sample of the prompts. The error is [ErrNoTruth] if they have no answers.
// With no answerColumn, the column is found by its name.
func CheckPromptReward(ctx context.Context, set *play.Set, scorer *reward.Scorer, answerColumn string) (*RewardCheck, error) {
	set, _ = rollout.Split(set, localCases)
	keys, err := reward.Keys(answerColumn, set.Games)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoTruth, err)
	}
	var questions []question
	for i, key := range keys {
		q := question{game: set.Games[i], key: key}
		for _, j := range stats.Order("wrong", 0, i, len(keys)) {
			if other := keys[j].Answer; len(q.wrong) < mostWrong && other != "" && !key.Accepts(other) && !slices.Contains(q.wrong, other) {
				q.wrong = append(q.wrong, other)
			}
		}
		if key.Answer != "" && q.wrong != nil {
			questions = append(questions, q)
		}
	}
	if questions == nil {
		return nil, fmt.Errorf("%w: no two of %d rows have different answers", ErrNoTruth, len(keys))
	}
	form, err := bestForm(ctx, scorer, questions[:min(len(questions), 5)])
	if err != nil {
		return nil, err
	}

	r := &RewardCheck{About: fmt.Sprintf("a row's answer against up to %d of other rows, for each of %d prompts", mostWrong,
		len(questions))}
	r.leftOut(len(keys)-len(questions), "rows with no answer, or no wrong one")
	comparisons := make([]comparison, len(questions))
	for i, q := range questions {
		comparisons[i].where = q.game.Name
		for _, answer := range append([]string{q.key.Answer}, q.wrong...) {
			played, err := q.answered(ctx, form, answer)
			if err != nil {
				return nil, err
			}
			comparisons[i].add(played, answer)
		}
	}
	return r, r.judge(ctx, scorer, fmt.Sprintf(form, "answer"), comparisons)
}

// bestForm finds how the reward likes right answers to be marked, since it may see no answer in a bare one.
func bestForm(ctx context.Context, scorer *reward.Scorer, questions []question) (best string, err error) {
	most := math.Inf(-1)
	for _, form := range []string{"%s", `\boxed{%s}`, "#### %s", "<answer>%s</answer>"} {
		played := make([]reward.Played, len(questions))
		for i, q := range questions {
			if played[i], err = q.answered(ctx, form, q.key.Answer); err != nil {
				return "", err
			}
		}
		scores, err := scorer.Score(ctx, played)
		if err != nil {
			return "", err
		}
		total := 0.0
		for _, x := range slices.DeleteFunc(weigh(scores, scorer.Weights), math.IsNaN) {
			total += x
		}
		if total > most {
			best, most = form, total
		}
	}
	return best, nil
}

// answered is the episode whose response is the row's own text with that answer, in that form, in place of its own.
func (q question) answered(ctx context.Context, form, answer string) (reward.Played, error) {
	e, said := q.game.Episode(), reply(q.key.With(fmt.Sprintf(form, answer)))
	return reward.Played{Game: q.game, Episode: e}, env.Play(ctx, said, []*env.Episode{e}, env.Rollout{Batch: 1, MaxSteps: 1})
}

// A reply is the policy that always says the same.
type reply string

func (r reply) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	return slices.Repeat([]env.Action{{Response: string(r), Command: string(r)}}, len(episodes)), nil
}

func (reply) End(*env.Episode) {}
