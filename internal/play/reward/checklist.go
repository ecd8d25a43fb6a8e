package reward

import (
	"errors"
	"fmt"
	"strings"
)

var errNoStages = errors.New("the reward function stages needs a game of ALFWorld or the house whose task heed understands; " +
	"for any other, name program in reward_funcs and let it answer with a checklist: see docs/grpo.md")

// stagesReached is the share of the game's sub-goals that the episode ever reached, so that repeating one earns nothing.
func (p Played) stagesReached() (float64, error) {
	stages, err := p.Game.Stages(p.Episode.Steps)
	reached := 0.0
	for _, done := range stages {
		if done {
			reached++
		}
	}
	return reached / float64(len(stages)), err
}

// parseChecklist gives the mean of a list whose opening bracket has been read.
func parseChecklist(rest string) (float64, error) {
	inside, closed := strings.CutSuffix(rest, "]")
	items, sum := strings.Split(inside, ","), 0.0
	for _, item := range items {
		x, err := parseReply(strings.TrimSpace(item))
		if !closed || strings.Contains(item, "[") || err != nil || !(0 <= x && x <= 1) {
			return 0, fmt.Errorf("it answered %.80q, but a checklist is one line with one or more items, each true, "+
				"false or a number from 0 to 1", "["+rest)
		}
		sum += x
	}
	return sum / float64(len(items)), nil
}
