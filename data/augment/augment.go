// Package augment changes training episodes, so that a model sees more tasks than the data has: it rewords a task,
// renames its object, or has an expert finish another task from the same start. configs/studies/README.md describes each change.
//
// What is done to an episode depends on the seed, the epoch and its row's number alone, so a resumed run repeats it.
package augment

import (
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/stats"
)

// Shares gives the share of the training rows that each change is made to, in an epoch.
type Shares struct{ Paraphrase, Rename, Relabel, Chain, NewVerb float64 }

// Options says what an [Augmenter] does, and with what.
type Options struct {
	Shares
	Seed     uint64
	Table    Wordings // nil: the expert's own
	Expert   env.Expert
	Swapper  *perturb.Swapper // of the training rows' own tasks, so that none that is held out is relabelled to
	MaxSteps int              // of a game that the expert finishes
}

// An Augmenter changes episodes whose task is known. It is safe for concurrent use.
type Augmenter struct {
	Options
	names      names    // to rename to
	appliances []string // in the order in which a new verb is tried
}

// New returns an augmenter that never brings in a word of the held-out episodes. sample is a few of the training episodes.
func New(o Options, sample, heldOut []*data.Episode) *Augmenter {
	a := &Augmenter{Options: o}
	if o.Rename+o.NewVerb > 0 {
		a.names = namesAvoiding(heldOut)
	}
	if o.NewVerb > 0 {
		a.appliances = o.Expert.Appliances(sample)
	}
	return a
}

// A Variant is an episode as one epoch trains it.
type Variant struct {
	*data.Episode
	Changes []string          // nil if it is the original
	names   map[string]string // old -> new
}

// Rename gives other text the variant's new names.
func (v Variant) Rename(text string) string { return perturb.RenameAll(text, v.names) }

// fits reports whether another wording of a task has each new name that the task gets. One that says "disc" for "cd" would not.
func (v Variant) fits(task, wording string) bool {
	task, wording = v.Rename(task), v.Rename(wording)
	for _, name := range v.names {
		if perturb.Names(task, name) && !perturb.Names(wording, name) {
			return false
		}
	}
	return true
}

// Vary rewords and renames an episode, as far as it is chosen for those.
func (a *Augmenter) Vary(e *data.Episode, epoch int) Variant {
	v := Variant{Episode: e}
	if a.chosen("paraphrase", a.Paraphrase, e, epoch) {
		if wording := stats.Pick(a.Paraphrases(e), a.draw("wording", e, epoch)); wording != "" {
			v.Episode, v.Changes = e.Retasked(wording), append(v.Changes, "paraphrased")
		}
	}
	if a.chosen("rename", a.Rename, e, epoch) {
		if v.names = a.newNames(e, v.Text(), epoch); len(v.names) > 0 && v.fits(e.Task, v.Task) {
			v.Episode, v.Changes = v.Rewritten(v.Rename), append(v.Changes, "renamed")
		} else {
			v.names = nil
		}
	}
	return v
}

// replay plays an episode again in its game. It is nil if the expert does not understand the task.
func (a *Augmenter) replay(e *data.Episode) (env.Replay, error) {
	replay, err := a.Expert.Replay(e)
	if err != nil || !replay.Understands(e.Task) {
		return nil, err
	}
	return replay, nil
}

func (a *Augmenter) draw(purpose string, e *data.Episode, epoch int) uint64 {
	return stats.Draw(purpose, a.Seed, epoch, e.Row)
}

// chosen reports whether the episode is among that share of all, in an epoch.
func (a *Augmenter) chosen(purpose string, share float64, e *data.Episode, epoch int) bool {
	return stats.Uniform(a.draw(purpose, e, epoch)) < share
}
