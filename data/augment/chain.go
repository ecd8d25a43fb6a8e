package augment

import (
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

const then = ", then "

// Chains reports whether an episode is chosen for [Augmenter.Chained] in an epoch.
func (a *Augmenter) Chains(e *data.Episode, epoch int) bool {
	return a.chosen("chain", a.Chain, e, epoch)
}

// Chained has an episode's task ask for a near task too, about another object, and the expert go on to that one.
// Recorded episodes stop at their win, so without this a model has never had to act after finishing something.
// It is nil if that can't be done.
func (a *Augmenter) Chained(e *data.Episode, epoch int) (*data.Episode, error) {
	replay, err := a.replay(e)
	if replay == nil || slices.ContainsFunc(e.Whole().Turns, func(t data.Turn) bool { return t.Reasons() }) {
		return nil, err
	}
	near := a.Swapper.NearestWhere(e.Task, replay.CanFollow)
	for _, task := range stats.Shuffle(near, func(task string) uint64 { return a.draw("then "+task, e, epoch) }) {
		if exchanges, err := replay.Follow(task, a.MaxSteps); err != nil {
			return nil, err
		} else if exchanges != nil {
			return e.Retasked(strings.TrimSuffix(e.Task, ".")+then+task).Continued(exchanges, true), nil
		}
	}
	return nil, nil
}
