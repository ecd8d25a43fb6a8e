package read

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/read/datafiles"
)

// A rowSplit is the split that a row says it belongs to.
type rowSplit struct {
	name, column string
	certain      bool // the file's layout has splits, even if all its rows are of one
}

var splitColumns = []string{"split", "fold"}

// splitOf leaves a column that the job itself names, as a holdout may, to the job.
func (o *Options) splitOf(found row) rowSplit {
	cells := jsonval.Record(found.Cells)
	column := cells.First(splitColumns...)
	if o.Format1 || column == "" || o.ignores(column) || leadsInto(column, o.Keep...) {
		return rowSplit{}
	}
	text, _ := jsonval.AsText(cells[column])
	return rowSplit{datafiles.NamedSplit(text), column, found.hasSplits}
}

// takeSplit keeps the rows of the wanted split, if some say that they are for training and others that they are not.
// A file whose rows are all marked "test" is no such case: whoever names it means it.
func (r *setReader) takeSplit(name string, digest io.Writer) error {
	splits, certain, column := map[string]bool{}, false, ""
	for _, row := range r.rows {
		if row.split.name != "" {
			splits[row.split.name], certain, column = true, certain || row.split.certain, row.split.column
		}
	}
	if divided := certain || splits[datafiles.Train] && len(splits) > 1; !divided || r.split == "" {
		if r.noSplit != nil {
			return r.noSplit
		}
		return nil
	}
	if !splits[r.split] {
		return &datafiles.NoSplit{Path: name, Split: r.split, Splits: slices.Sorted(maps.Keys(splits))}
	}
	all := len(r.rows)
	r.rows = slices.DeleteFunc(r.rows, func(row parsedRow) bool { return cmp.Or(row.split.name, datafiles.Train) != r.split })
	fmt.Fprint(digest, r.split)
	r.set.Notices = append(r.set.Notices,
		fmt.Sprintf("%s: `%s` puts %d of the %d rows in the %s split", name, column, len(r.rows), all, r.split))
	return nil
}
