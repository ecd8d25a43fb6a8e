package corpus

import (
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/ui"
)

// badRows counts skipped rows by cause, in the order in which the causes came up.
type badRows []badKind

type badKind struct {
	first *data.BadRow
	rows  int
}

func (b *badRows) add(row *data.BadRow) { b.merge(badRows{{row, 1}}) }

func (b *badRows) merge(more badRows) {
	const most = 30 // a chat template may word each refusal differently
	for _, kind := range more {
		i := slices.IndexFunc(*b, func(k badKind) bool { return k.first.Cause == kind.first.Cause })
		switch {
		case i >= 0:
			(*b)[i].rows += kind.rows
		case len(*b) > most:
			(*b)[most].rows += kind.rows
		case len(*b) == most:
			*b = append(*b, badKind{&data.BadRow{Where: kind.first.Where, Cause: "other causes", Err: kind.first.Err}, kind.rows})
		default:
			*b = append(*b, kind)
		}
	}
}

func (b badRows) notices() (notices []string) {
	for _, k := range b {
		notices = append(notices, fmt.Sprintf("skipped %s: %s (first at %v)", ui.Plural(k.rows, "bad row"), k.first.Cause, k.first))
	}
	return notices
}

// allBad is the error for a data set of which skipping leaves nothing.
func (b badRows) allBad(name string) error {
	errs := []error{fmt.Errorf("%s: no row is left", name)}
	for _, notice := range b.notices() {
		errs = append(errs, errors.New(notice))
	}
	return errors.Join(errs...)
}

// excuse parts the error of a row that the job skips from one that stops it.
func (r *Reader) excuse(err error) (*data.BadRow, error) {
	if bad, ok := errors.AsType[*data.BadRow](err); ok && r.SkipBadRows {
		return bad, nil
	}
	return nil, offerSkip(err)
}

// offerSkip adds the way past a bad row to its error.
func offerSkip(err error) error {
	if _, bad := errors.AsType[*data.BadRow](err); bad {
		return fmt.Errorf("%w\non_bad_row: skip leaves out the rows that can't be used, and counts them", err)
	}
	return err
}

// badCell is the error for a value that its column can't hold.
func badCell(e *data.Episode, column, want string) error {
	return &data.BadRow{Where: e.Where, Cause: fmt.Sprintf("a wrong value in column %q", column), Err: fmt.Errorf("column %q must hold %s",
		column, want)}
}

// leaveOut treats some of the episodes as bad rows: it stops the job or, if that skips bad rows, counts them and returns the rest.
func (r *Reader) leaveOut(set *dataset, episodes, bad []*data.Episode, cause, remedy string) ([]*data.Episode, error) {
	if len(bad) == 0 {
		return episodes, nil
	}
	first := &data.BadRow{Where: bad[0].Where, Cause: cause, Err: fmt.Errorf("it has %s, %s (%s in all)", cause, remedy,
		ui.Plural(len(bad), "such row"))}
	if len(bad) == len(episodes) {
		return nil, first
	}
	if _, err := r.excuse(first); err != nil {
		return nil, err
	}
	set.notices = append(set.notices, fmt.Sprintf("skipped %s with %s (first at %s)", ui.Plural(len(bad), "row"), cause, first.Where))
	out := map[*data.Episode]bool{}
	for _, e := range bad {
		out[e] = true
	}
	return slices.DeleteFunc(slices.Clone(episodes), func(e *data.Episode) bool { return out[e] }), nil
}
