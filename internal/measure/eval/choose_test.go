package eval

import (
	"math"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheStagesOverruleOnlyForAnActionThatReachesOne(t *testing.T) {
	// The player walks as the expert does, but would rather sulk than find, take, heat or put the plate.
	player := proposer{
		rule: func(e *env.Episode) string {
			if command := expertSays(t, e); command[:3] == "go " {
				return command
			}
			return "sulk"
		},
		others: func(e *env.Episode, draws int) []string { return []string{"dance", expertSays(t, e), "sing"}[:draws] },
	}
	s := suiteOf(t, "house:2", 20)
	scorer := golden.Must(s.Scorer(reward.Options{}))
	defer scorer.Close()

	chooser := s.Chooser(player, scorer, 2)
	line, _ := playAll(t, s, chooser, chooser.Tally)
	wantMetrics(t, line, "eval/new/", map[string]float64{"success": 0, "candidates/distinct": 2, "candidates/overruled": 0})

	chooser = s.Chooser(player, scorer, 4)
	line, _ = playAll(t, s, chooser, chooser.Tally)
	wantMetrics(t, line, "eval/new/", map[string]float64{"success": 1, "invalid": 0, "steps": 10, "candidates/overruled": 4.0 / 10})
}

func TestCandidatesAreComparedByTheirWeightedSums(t *testing.T) {
	c := &Chooser{scorer: &reward.Scorer{Weights: []float64{1, -2}}}
	if got := c.best([][]float64{{3, 1}, {2, math.NaN()}, {2, 0}}); got != 1 {
		t.Errorf("chose %d", got)
	}
}
