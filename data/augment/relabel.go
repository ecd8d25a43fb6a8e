package augment

import (
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

// Relabels reports whether an episode is chosen for [Augmenter.Relabelled] in an epoch.
func (a *Augmenter) Relabels(e *data.Episode, epoch int) bool {
	return a.chosen("relabel", a.Relabel, e, epoch)
}

// Relabelled keeps an episode up to a step that a near task makes wrong, and has the expert finish that task.
// It is nil if that can't be done.
func (a *Augmenter) Relabelled(e *data.Episode, epoch int) (*data.Episode, error) {
	replay, err := a.replay(e)
	if replay == nil {
		return nil, err
	}
	near := a.Swapper.NearestWhere(e.Task, replay.CanFinish)
	for _, task := range stats.Shuffle(near, func(task string) uint64 { return a.draw(task, e, epoch) }) {
		wrong, err := replay.MadeWrong(task)
		if err != nil {
			return nil, err
		}
		if wrong == nil {
			continue
		}
		exchanges, err := replay.Finish(task, stats.Pick(wrong, a.draw("cut", e, epoch)), a.MaxSteps)
		if err != nil {
			return nil, err
		}
		if exchanges == nil {
			continue
		}
		if continued := e.Retasked(task).Continued(exchanges, false); continued != nil {
			return continued, nil
		}
	}
	return nil, nil
}
