package augment

import (
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/stats"
)

// GivesNewVerb reports whether an episode is chosen for [Augmenter.WithNewVerb] in an epoch.
func (a *Augmenter) GivesNewVerb(e *data.Episode, epoch int) bool {
	return a.chosen("give a new verb", a.NewVerb, e, epoch)
}

// WithNewVerb has an episode's task ask for a verb that no game knows, and its player find out where that is done.
// It is nil for an episode that this does not fit.
func (a *Augmenter) WithNewVerb(e *data.Episode, epoch int) (*data.Episode, error) {
	replay, err := a.replay(e)
	if replay == nil {
		return nil, err
	}
	draw := func(purpose string) uint64 { return a.draw(purpose, e, epoch) }
	taken := perturb.Vocabulary(e.Text())
	free := slices.DeleteFunc(slices.Clone(a.names.treatments), func(words []string) bool { return taken[words[0]] })
	if len(free) == 0 {
		return nil, nil
	}
	task, exchanges, err := replay.Tour(stats.Pick(free, draw("new verb"))[0], a.appliances, draw, a.MaxSteps)
	if exchanges == nil {
		return nil, err
	}
	return e.Retasked(task).Continued(exchanges, true), nil
}
