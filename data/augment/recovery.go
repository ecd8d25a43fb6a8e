package augment

import "github.com/heed/heed/data"

// Recovers reports whether an episode is chosen for [Augmenter.Recovered] in an epoch.
func (a *Augmenter) Recovers(e *data.Episode, epoch int) bool {
	return a.chosen("recover", a.Recovery, e, epoch)
}

// Recovered has the expert play an episode's game again, with mistakes that are not trained. Recorded episodes have none,
// so without this a model has never seen what to do after one. It is nil if that can't be done.
func (a *Augmenter) Recovered(e *data.Episode, epoch int) (*data.Episode, error) {
	replay, err := a.replay(e)
	if replay == nil {
		return nil, err
	}
	exchanges, err := replay.Recover(func(purpose string) uint64 { return a.draw(purpose, e, epoch) }, a.MaxSteps)
	if exchanges == nil {
		return nil, err
	}
	return e.Continued(exchanges, true), nil
}
