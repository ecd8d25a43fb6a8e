// Package measure holds what tells whether training works, apart from its loss.
//
// Package eval says how often a model is right, and package probe whether it reads its task. This package itself tries
// a reward before training: how often does it rank one right action above several wrong ones? That is RewardMATH's test,
// with an expert's actions ([CheckGameReward]) or a data set's answers ([CheckPromptReward]) as the right ones. It needs no model.
package measure

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/stats"
)

const (
	mostWrong   = 3
	localCases  = 100
	remoteCases = 10 // a server may take seconds for each episode
)

// ErrNoTruth marks games or prompts of which nothing says what is right.
var ErrNoTruth = errors.New("the reward is not checked")

// A RewardCheck says how a reward ranked the candidates.
type RewardCheck struct {
	About string // what was set against what
	Rows  []RewardRow
	Notes []string // what was left out, and the worst misrankings
}

// A RewardRow is one function, or the weighted sum, in one kind of comparison.
type RewardRow struct {
	Scored, Reward string
	First          stats.Estimate // the share of comparisons that the right one wins, where a tie of n is 1/n of a win
	Chance         float64        // what First is for a reward that knows nothing
	Tied, Beaten   float64        // the shares in which the best wrong one scores the same, and more
}

// A comparison is episodes of one game: the right one, and then the wrong ones.
type comparison struct {
	where    string
	episodes []reward.Played
	said     []string // for each, the action in which they differ
}

func (c *comparison) add(p reward.Played, said string) {
	c.episodes, c.said = append(c.episodes, p), append(c.said, said)
}

// judge scores the comparisons, and adds a row for the reward and, if it has several functions, for each of them.
func (r *RewardCheck) judge(ctx context.Context, scorer *reward.Scorer, scored string, comparisons []comparison) error {
	var all []reward.Played
	for _, c := range comparisons {
		all = append(all, c.episodes...)
	}
	scores, err := scorer.Score(ctx, all)
	if err != nil {
		return err
	}
	rank := func(name string, weights []float64) (worst string) {
		row, worst := tally(comparisons, weigh(scores, weights))
		row.Scored, row.Reward = scored, name
		r.Rows = append(r.Rows, row)
		return worst
	}
	name := scorer.Names[0]
	if len(scorer.Names) > 1 {
		for k, function := range scorer.Names {
			alone := slices.Repeat([]float64{math.NaN()}, len(scorer.Names))
			alone[k] = math.Copysign(1, scorer.Weights[k]) // a penalty should be least for the right one
			rank(function, alone)
		}
		name = "their sum"
	}
	if worst := rank(name, scorer.Weights); worst != "" {
		r.Notes = append(r.Notes, fmt.Sprintf("Worst, %s: %s.", scored, worst))
	}
	return nil
}

// weigh sums each episode's scores, but for those whose weight is NaN. It gives NaN where none of the rest applies.
func weigh(scores [][]float64, weights []float64) []float64 {
	sums := make([]float64, len(scores))
	for i, row := range scores {
		sums[i] = reward.Sum(0, row, weights)
	}
	return sums
}

// tally takes the rewards of all the comparisons' episodes in turn. A comparison counts if its right one and a wrong one have a reward.
func tally(comparisons []comparison, rewards []float64) (row RewardRow, worst string) {
	var wins [][]float64
	widest := 0.0
	for _, c := range comparisons {
		own := rewards[:len(c.episodes)]
		rewards = rewards[len(own):]
		right, wrong := own[0], slices.DeleteFunc(slices.Clone(own[1:]), math.IsNaN)
		if math.IsNaN(right) || len(wrong) == 0 {
			continue
		}
		win, best := 1.0, slices.Max(wrong)
		row.Chance += 1 / float64(1+len(wrong))
		if best > right {
			win, row.Beaten = 0, row.Beaten+1
		} else if best == right {
			level := slices.DeleteFunc(wrong, func(x float64) bool { return x < right })
			win, row.Tied = 1/float64(1+len(level)), row.Tied+1
		}
		if wins = append(wins, []float64{win}); best-right > widest {
			widest = best - right
			worst = fmt.Sprintf("in %s, the wrong %.80q gets %.4g and the right %.80q gets %.4g", c.where,
				c.said[slices.Index(own, best)], best, c.said[0], right)
		}
	}
	n := float64(max(len(wins), 1))
	row.First, row.Chance, row.Tied, row.Beaten = stats.Mean(wins), row.Chance/n, row.Tied/n, row.Beaten/n
	return row, worst
}

func (r *RewardCheck) leftOut(n int, what string) {
	if n > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Left out, %s: %d.", what, n))
	}
}
