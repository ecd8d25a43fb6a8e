package corpus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"path/filepath"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/parallel"
)

// Measured is a data set that a model is scored on, and the key that names it.
type Measured struct{ Key, Name string }

// leaveOutMeasured refuses training rows that a data set for measuring has too, since a score on them says nothing of new ones.
// The splits that heed makes itself take each row once, and are not searched.
func (r *Reader) leaveOutMeasured(ctx context.Context, set *dataset, training []*data.Episode, prompts bool) (_ []*data.Episode, err error) {
	if r.Format1 {
		return training, nil
	}
	// A data set that can't be read is reported by whatever measures on it.
	if r.Validates && r.TestSize == 0 {
		if other, err := r.readSplit(ctx, Validation, use{prompts: prompts}); err == nil {
			if training, err = r.leaveOutCopies(ctx, set, training, other, "the validation split"); err != nil {
				return nil, err
			}
		}
	}
	whole := *r
	whole.Layout.KeepFailed = true
	for _, m := range r.Measured {
		if other, err := whole.readOther(ctx, m.Name, use{prompts: prompts}); err == nil {
			if training, err = r.leaveOutCopies(ctx, set, training, other, m.Key); err != nil {
				return nil, err
			}
		}
	}
	return training, nil
}

func (r *Reader) leaveOutCopies(ctx context.Context, set *dataset, training []*data.Episode, other *dataset, name string) ([]*data.Episode,
	error) {
	digests, err := parallel.Map(ctx, slices.Concat(other.Episodes, training), digestOf)
	if err != nil {
		return nil, err
	}
	measured := map[[sha256.Size]byte]*data.Episode{}
	for i, e := range slices.Backward(other.Episodes) {
		measured[digests[i]] = e
	}
	var copies []*data.Episode
	var twin string
	for i, digest := range digests[len(other.Episodes):] {
		if e := measured[digest]; e != nil {
			copies, twin = append(copies, training[i]), cmp.Or(twin, e.Where)
		}
	}
	return r.leaveOut(set, training, copies, "a copy in "+name,
		"at "+twin+", so the model would be scored on what it is trained on; take it out of one of the two")
}

// digestOf is alike for two rows that hold the same conversation, played in the same game if they name one.
func digestOf(e *data.Episode) ([sha256.Size]byte, error) {
	whole := *e.Whole()
	whole.Task = "" // a column that only one of the files has makes no other row
	game, _ := whole.ColumnText(data.GameColumn)
	game = filepath.Base(game) // the rest of a path may be spelled in many ways
	return sha256.Sum256([]byte(game + "\n" + whole.Text())), nil
}
