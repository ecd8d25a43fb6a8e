package corpus

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/read/datafiles"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// A Split is a use of a job's rows.
type Split int

// The splits.
const (
	Training   Split = iota // dataset_train_split, less what test_split_size takes
	Validation              // dataset_test_split, or what test_split_size takes
)

// A Source is one data set of those that a job trains on.
type Source struct {
	Path, Name, Dir string
	Files           map[string][]string // each split's patterns
	Split           string
	Columns         []string
	Fraction        float64 // 0: all its rows
	Weight          float64 // the share of its rows that are drawn; 0: all
}

// Where says where to look for its files.
func (s Source) Where() datafiles.Source {
	return datafiles.Source{Path: s.Path, Config: s.Name, Dir: s.Dir, Files: s.Files}
}

// IsNoSplit reports whether an error says that a data set lacks a split.
func IsNoSplit(err error) bool {
	_, ok := errors.AsType[*datafiles.NoSplit](err)
	return ok
}

// A dataset is episodes, and what there is to say about where they came from.
type dataset struct {
	*read.Set
	name    string
	notices []string
	bad     badRows
}

// An opener opens data sets for one use, and numbers their rows in one series.
type opener struct {
	*Reader
	options read.Options
}

// openSplit opens the job's own data sets.
func (o *opener) openSplit(ctx context.Context, split Split) (*dataset, error) {
	if split == Validation && o.TestSize == 0 {
		return o.openTest(ctx)
	}
	sources := o.Sources
	var sets []*dataset
	for _, s := range sources {
		set, err := o.open(ctx, s)
		if IsNoSplit(err) {
			err = fmt.Errorf("%w; name one in dataset_train_split, or in an item's `split` under datasets", err)
		}
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	mix(sets, sources)
	set := join(o.Name, sets)
	if o.TestSize > 0 {
		return set, set.divide(o.TestSize, split)
	}
	return set, nil
}

// openTest opens the test split of each data set that has one.
func (o *opener) openTest(ctx context.Context) (*dataset, error) {
	var sets []*dataset
	var missing error
	for _, s := range o.Sources {
		names := []string{o.TestSplit}
		if names[0] == datafiles.Test && s.Split != datafiles.Validation {
			names = append(names, datafiles.Validation)
		}
		set, err := o.openFirst(ctx, s, names...)
		switch {
		case IsNoSplit(err):
			missing = err
		case err != nil:
			return nil, err
		default:
			sets = append(sets, set)
		}
	}
	if sets == nil {
		return nil, fmt.Errorf("%w; for eval_strategy, name a split in dataset_test_split, "+
			"or take one from the training rows with test_split_size: 0.05", missing)
	}
	return join(o.Name, sets), nil
}

// openFirst opens the first of the splits that the data set has.
func (o *opener) openFirst(ctx context.Context, s Source, names ...string) (*dataset, error) {
	var missing error
	for _, s.Split = range names {
		set, err := o.open(ctx, s)
		if !IsNoSplit(err) {
			if err == nil && missing != nil && s.Split != datafiles.Train {
				set.notices = append(set.notices, fmt.Sprintf("%s has no %s split, so its %s split is used", s.Path, names[0], s.Split))
			}
			return set, err
		}
		if missing == nil {
			missing = err
		}
	}
	return nil, missing
}

// open reads the split that the source names.
func (o *opener) open(ctx context.Context, s Source) (*dataset, error) {
	var sets []*dataset
	for _, part := range data.ParseSplit(s.Split) {
		first := o.options.FirstRow
		set, err := o.openPart(ctx, s, part.Name)
		if err != nil {
			return nil, err
		}
		o.options.FirstRow += set.Rows
		from, to := bound(part.From, 0, set.Rows), bound(part.To, set.Rows, set.Rows)
		if from >= to {
			return nil, fmt.Errorf("%s: the slice %q takes none of its %d rows", s.Path, s.Split, set.Rows)
		}
		set.keep(func(row int) bool { return first+from <= row && row < first+to })
		sets = append(sets, set)
	}
	set := join(s.Path, sets)
	for _, column := range s.Columns {
		if !slices.Contains(set.Columns, column) && len(set.Episodes) > 0 {
			return nil, fmt.Errorf("%s: there is no column %q, which its `columns` under datasets names", s.Path, column)
		}
	}
	return set, nil
}

// openPart reads a split's files, or has the generator make its rows.
func (o *opener) openPart(ctx context.Context, s Source, split string) (*dataset, error) {
	options := o.options
	if o.generates(s.Path) {
		if split != datafiles.Train {
			return nil, &datafiles.NoSplit{Path: s.Path, Split: split, Splits: []string{datafiles.Train}}
		}
		if options.Prompts {
			return nil, fmt.Errorf("%s: houses are games, not prompts; name them in env.games", s.Path)
		}
		set, notices, err := o.Generator.Make(ctx, s.Path, options)
		return &dataset{Set: set, notices: notices}, err
	}
	set := &dataset{}
	if options.Only = s.Columns; o.SkipBadRows {
		options.Skip = set.bad.add
	}
	var err error
	if set.Set, err = read.Split(ctx, s.Where(), split, options); err != nil {
		return nil, err
	}
	set.notices = set.Notices
	if len(set.Ignored) > 0 {
		set.notices = append(set.notices, fmt.Sprintf("ignored %s with no conversation or prompt: %s", ui.Plural(len(set.Ignored), "file"),
			ui.FirstFew(set.Ignored)))
	}
	for _, note := range set.Notes {
		(*notices)(&set.notices).add(count{note.Rows, note.Rows, note.First}, note.Text)
	}
	return set, nil
}

// bound is a slice's end as a row of so many, with the rounding of datasets.
func bound(text string, unset, rows int) int {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil {
		return unset
	}
	if percent {
		n = int(math.RoundToEven(float64(n) * float64(rows) / 100))
	}
	if digits[0] == '-' {
		n += rows
	}
	return min(max(n, 0), rows)
}

// keep leaves the episodes of some rows. The digest then tells which.
func (d *dataset) keep(wanted func(row int) bool) {
	before := len(d.Episodes)
	if d.Episodes = slices.DeleteFunc(d.Episodes, func(e *data.Episode) bool { return !wanted(e.Row) }); len(d.Episodes) == before {
		return
	}
	hash := sha256.New()
	fmt.Fprint(hash, d.Digest)
	for _, e := range d.Episodes {
		fmt.Fprint(hash, " ", e.Row)
	}
	d.Digest, d.Rows = fmt.Sprintf("%x", hash.Sum(nil)), d.Rows-before+len(d.Episodes)
}

// sample keeps a share of the rows, rounded down but at least one. Which they are depends on their numbers, not on the seed.
func (d *dataset) sample(share float64) {
	rows := len(d.Episodes)
	n, drawn := min(max(int(share*float64(rows)), 1), rows), map[int]bool{}
	for _, i := range stats.Order("weight", 0, 0, rows)[:n] {
		drawn[d.Episodes[i].Row] = true
	}
	d.keep(func(row int) bool { return drawn[row] })
	d.notices = append(d.notices, fmt.Sprintf("%s: its weight draws %d of %d rows", d.name, len(d.Episodes), rows))
}

// mix applies the weights and then the fractions. Those keep the first rows of each data set: as many as give it its share,
// with no row repeated.
func mix(sets []*dataset, sources []Source) {
	for i, s := range sources {
		if 0 < s.Weight && s.Weight < 1 {
			sets[i].sample(s.Weight)
		}
	}
	if sources[0].Fraction == 0 {
		return
	}
	sum, total := 0.0, math.Inf(1)
	for _, s := range sources {
		sum += s.Fraction
	}
	for i, s := range sources {
		total = min(total, float64(len(sets[i].Episodes))/(s.Fraction/sum))
	}
	for i, set := range sets {
		if n := int(math.RoundToEven(sources[i].Fraction / sum * total)); n < len(set.Episodes) {
			set.notices = append(set.notices, fmt.Sprintf("%s: its fraction takes the first %d of %d rows", set.name, n, len(set.Episodes)))
			end := set.Episodes[n].Row
			set.keep(func(row int) bool { return row < end })
		}
	}
}

func join(name string, sets []*dataset) *dataset {
	all := sets[0]
	for _, set := range sets[1:] {
		all.Episodes, all.Rows = append(all.Episodes, set.Episodes...), all.Rows+set.Rows
		all.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Columns, set.Columns))))
		all.Digest, all.notices = combine(all.Digest, set.Digest), append(all.notices, set.notices...)
		all.Rewarded, all.Judged = all.Rewarded+set.Rewarded, all.Judged+set.Judged
		all.Flagged = all.Flagged || set.Flagged
		all.bad.merge(set.bad)
	}
	all.name = name
	return all
}

func combine(digest, other string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(digest+other)))
}

// divide keeps one side of test_split_size. Which rows are the test split depends on their numbers, not on the seed.
func (d *dataset) divide(size float64, split Split) error {
	n := int(size)
	if size < 1 {
		n = int(math.Ceil(size * float64(len(d.Episodes))))
	}
	if n >= len(d.Episodes) && len(d.Episodes) > 0 {
		return fmt.Errorf("%s: no row is left: test_split_size %v takes all %d", d.name, size, len(d.Episodes))
	}
	test := map[int]bool{}
	for _, e := range stats.Shuffle(d.Episodes, func(e *data.Episode) uint64 { return stats.Draw("test", 0, 0, e.Row) })[:min(n,
		len(d.Episodes))] {
		test[e.Row] = true
	}
	d.notices = append(d.notices, fmt.Sprintf("test_split_size keeps %d of the %d rows out of training", n, len(d.Episodes)))
	if d.keep(func(row int) bool { return test[row] == (split == Validation) }); split == Validation {
		d.notices, d.bad, d.Rows = nil, nil, len(d.Episodes) // the training side tells of them
	}
	return nil
}
