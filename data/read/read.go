package read

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/internal/table"
	"github.com/heed/heed/data/read/datafiles"
)

// Set is a data set that has been read.
type Set struct {
	Episodes []*data.Episode
	Rows     int      // the episodes, and the bad, the failed and the joined rows that were left out
	Rewarded int      // the rows that have a reward
	Judged   int      // those that have a verdict
	Flagged  bool     // some row has the flag that Options.Trained or Options.Masked names
	Files    []string // in the order read
	Ignored  []string // files with no rows, and JSON or CSV files beside the data that hold something else
	Columns  []string // every column that any row has, sorted
	Notices  []string // about the choice of files
	Notes    []Note
	Digest   string // of the files' content; their names and times play no part

	Failed map[*data.Episode]bool // those that only Options.KeepFailed has kept: their verdict is false, or else their reward 0 or less
}

// Has reports whether any row has the column that a name stands for or leads into.
func (s *Set) Has(name string) bool { return (&data.File{Columns: s.Columns}).Has(name) }

// A Note counts the rows that were read in some way that their author should know of.
type Note struct {
	Text  string // a sentence in which {rows} stands for their number
	Rows  int
	First string // where the first is
}

func (s *Set) note(text, where string) {
	if i := slices.IndexFunc(s.Notes, func(n Note) bool { return n.Text == text }); i >= 0 {
		s.Notes[i].Rows++
	} else {
		s.Notes = append(s.Notes, Note{text, 1, where})
	}
}

// Path loads the training episodes of a file, a folder or a glob. The named columns are kept for [data.Episode.Column].
func Path(ctx context.Context, path string, columns ...string) (*Set, error) {
	return Split(ctx, datafiles.Source{Path: path}, datafiles.Train, Options{Keep: columns})
}

// Split loads one split of a data set. The names of its files say where that is, or else the rows themselves do.
// A split that it lacks is a *[datafiles.NoSplit].
func Split(ctx context.Context, source datafiles.Source, split string, o Options) (*Set, error) {
	r := setReader{Options: o}
	found, err := datafiles.Find(ctx, source, split, nil)
	switch missing, _ := errors.AsType[*datafiles.NoSplit](err); {
	case datafiles.Usual(split) == datafiles.Train:
		r.split = datafiles.Train
	case missing != nil && !o.Format1 && slices.Equal(missing.Splits, []string{datafiles.Train}):
		r.split, r.noSplit = datafiles.Usual(split), missing
		found, err = datafiles.Find(ctx, source, datafiles.Train, nil)
	}
	if err != nil {
		return nil, err
	}
	r.set.Notices = found.Notices
	return r.read(ctx, found.Files)
}

// Files loads the episodes in Parquet, JSONL, JSON or CSV files, which may be compressed, whatever their split.
// It is an error if they have no rows.
func Files(ctx context.Context, files []string, o Options) (*Set, error) {
	return (&setReader{Options: o}).read(ctx, files)
}

type setReader struct {
	Options
	split   string             // the one to take, if the rows name several; "" takes all
	noSplit *datafiles.NoSplit // the error if they do not, since no file has the split's name

	set      Set
	rows     []parsedRow
	good     int          // how many of them are episodes
	firstBad *data.BadRow // what stops the job, while it is not known whether skipping would leave any row

	maskedCalls map[fingerprint]data.Turn // the masks of logged calls' responses, by the conversation that they end
}

// A parsedRow is what a row gave. Whether its episode is kept depends on the other rows.
type parsedRow struct {
	episode *data.Episode // nil for a bad row
	notes   []string
	unread  []string // its columns of text that were not read
	split   rowSplit
	outcome outcome
	call    *loggedCall // if it is a request beside its response
}

func (r *setReader) read(ctx context.Context, files []string) (*Set, error) {
	digest := sha256.New()
	r.maskedCalls = map[fingerprint]data.Turn{}
	for _, path := range files {
		before := len(r.rows)
		sum, err := r.readFile(ctx, path, datafiles.MayBeMetadata(path, files))
		_, placed := errors.AsType[*data.BadRow](err)
		switch {
		case err == errMetadata, err == nil && len(r.rows) == before:
			r.set.Ignored = append(r.set.Ignored, path)
		case placed:
			return nil, err
		case err == errNoSplits:
			return nil, r.noSplit
		case err != nil && r.firstBad != nil:
			return nil, errors.New(r.firstBad.Error())
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		default:
			r.set.Files = append(r.set.Files, path)
			digest.Write(sum)
		}
	}
	name := strings.Join(files[:min(len(files), 3)], ", ")
	switch {
	case r.firstBad != nil: // not as a BadRow, since skipping it would not help
		return nil, errors.New(r.firstBad.Error())
	case len(r.rows) == 0:
		return nil, fmt.Errorf("%s: the data set is empty: it has no rows", name)
	}
	if err := r.takeSplit(name, digest); err != nil {
		return nil, err
	}
	r.set.Rows, r.set.Digest = len(r.rows), hex.EncodeToString(digest.Sum(nil))
	if err := r.dropFailed(name); err != nil {
		return nil, err
	}
	r.joinCalls()
	r.collect()
	set := r.set // a pointer into r would keep its rows in memory
	return &set, r.Spill.flush()
}

// collect gives the set the episodes that are left, and the notes on them.
func (r *setReader) collect() {
	const most = 20 // rows may each name their columns differently
	unread, noted := map[string]bool{}, Note{}
	for i, row := range r.rows {
		e := row.episode
		if e == nil {
			continue
		}
		e.Row, r.set.Episodes = r.FirstRow+i, append(r.set.Episodes, e)
		for _, text := range row.notes {
			r.set.note(text, e.Where)
			r.set.Notes = r.set.Notes[:min(len(r.set.Notes), most)]
		}
		for _, column := range row.unread {
			unread[column] = true
		}
		if row.unread != nil {
			noted.Rows, noted.First = noted.Rows+1, cmp.Or(noted.First, e.Where)
		}
	}
	if noted.Rows > 0 {
		noted.Text = "the model does not see the text in " + quoteAll(slices.Sorted(maps.Keys(unread))) + " of {rows}"
		r.set.Notes = append(r.set.Notes, noted)
	}
}

var (
	errMetadata = errors.New("the file holds no episodes")
	errNoSplits = errors.New("the rows name no split")
	errAllBad   = errors.New("no row can be read")
)

// readFile adds a file's rows, and returns a hash of its content.
func (r *setReader) readFile(ctx context.Context, path string, mayBeMetadata bool) ([]byte, error) {
	first, file, columns := len(r.rows), &data.File{Path: path}, map[string]bool{}
	finder := rowFinder{Options: &r.Options, emit: func(found row) error {
		where := fmt.Sprintf("%s: row %d", path, r.FirstRow+len(r.rows))
		if found.Line > 0 {
			where += fmt.Sprintf(" (line %d)", found.Line)
		} else if r.FirstRow+first > 0 {
			where += fmt.Sprintf(" (row %d of this file)", len(r.rows)-first)
		}
		parsed, err := r.parse(found)
		if err != nil {
			bad := data.NewBadRow(where, err)
			if mayBeMetadata && len(r.rows) == first && bad.Cause == jsonval.NoLayout {
				return errMetadata
			}
			return r.addBad(bad, parsed)
		}
		for name := range found.Cells {
			if r.Only == nil || slices.Contains(r.Only, name) {
				columns[name] = true
			}
		}
		parsed.episode.Where, parsed.episode.File = where, file
		return r.add(parsed)
	}}
	sum, err := table.Read(ctx, path, table.Options{Wanted: r.wanted, Known: r.isHeading}, finder.add)
	if err == nil {
		err = finder.finish()
	}
	if finder.passedOver > 0 {
		r.set.Notices = append(r.set.Notices, fmt.Sprintf("%s: passed over the spans that are no call to a model, or hold no messages: %d",
			path, finder.passedOver))
	}
	file.Columns = slices.Sorted(maps.Keys(columns))
	r.set.Columns = slices.Compact(slices.Sorted(slices.Values(append(r.set.Columns, file.Columns...))))
	return sum, err
}

func (r *setReader) add(row parsedRow) error {
	switch {
	case r.noSplit != nil && r.good == 0 && row.split.name == "":
		return errNoSplits // without reading the rest
	case r.firstBad != nil:
		return r.firstBad
	}
	r.rows, r.good = append(r.rows, row), r.good+1
	if r.Spill == nil {
		return nil
	}
	return r.Spill.put(row.episode)
}

func (r *setReader) addBad(bad *data.BadRow, row parsedRow) error {
	const lookAhead = 100 // rows in which to find a good one
	r.rows = append(r.rows, parsedRow{split: row.split})
	switch {
	case r.noSplit != nil && r.good == 0 && row.split.name == "":
		return errNoSplits
	case r.Skip != nil:
		r.Skip(bad)
	case r.good > 0 || errors.Is(bad, jsonval.ErrTooLarge) || errors.Is(bad, jsonval.ErrTooDeep): // the rest of such a row may be endless
		return cmp.Or(r.firstBad, bad)
	case len(r.rows) > lookAhead:
		return errAllBad
	default:
		r.firstBad = cmp.Or(r.firstBad, bad)
	}
	return nil
}

// parse makes an episode of a row, with the columns that are to be kept.
func (r *setReader) parse(found row) (parsed parsedRow, err error) {
	if found.Err != nil {
		return parsed, found.Err
	}
	cells := jsonval.Record(found.Cells)
	if r.Only != nil {
		cells = maps.Clone(cells)
		maps.DeleteFunc(cells, func(name string, _ jsonval.Value) bool { return !slices.Contains(r.Only, name) })
	}
	parsed.split = r.splitOf(found)
	p := rowParser{Options: &r.Options, cells: cells, row: maps.Clone(cells), episode: &data.Episode{Columns: jsonval.Record{}}}
	if err := p.parse(); err != nil {
		return parsed, err
	}
	if !r.Format1 && !r.Prompts {
		if parsed.outcome, err = p.outcome(); err != nil {
			return parsed, err
		}
		parsed.unread = p.unreadText()
	}
	if p.answered {
		parsed.call = r.placeCall(p.episode, cells.At(r.Episode))
	}
	if found.note != "" {
		p.note(found.note)
	}
	parsed.episode, parsed.notes, r.set.Flagged = p.episode, p.notes, r.set.Flagged || p.flagged
	return parsed, r.keepColumns(p.episode, cells)
}

func (o *Options) keepColumns(e *data.Episode, cells jsonval.Record) error {
	for name, value := range cells {
		if o.keeps(name) {
			e.Columns[name] = value
		}
	}
	for _, path := range o.Keep {
		// A table may hold an object as text, which an episode can't look into.
		if value := cells.At(path); value != nil && e.Column(path) == nil {
			e.Columns[path] = value
		}
	}
	if slices.Contains(o.Keep, data.AdmissibleColumn) && !o.Prompts {
		return moveAdmissible(e)
	}
	return nil
}
