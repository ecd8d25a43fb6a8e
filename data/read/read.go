package read

import (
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
	Rows     int      // the episodes, and the bad rows that were skipped
	Files    []string // in the order read
	Ignored  []string // files with no rows, and JSON or CSV files beside the data that hold something else
	Columns  []string // every column that any row has, sorted
	Notes    []Note
	Digest   string // of the files' content; their names and times play no part
}

// Has reports whether any row has the column that a name stands for or leads into.
func (s *Set) Has(name string) bool {
	return slices.ContainsFunc(s.Columns, func(column string) bool { return leadsInto(column, name) })
}

// A Note counts the rows that were read in some way that their author should know of.
type Note struct {
	Text  string // a sentence in which {rows} stands for their number
	Rows  int
	First string // where the first is
}

// Options says how rows become episodes. With the zero value each row's layout is told from its content.
type Options struct {
	// Messages, Prompt and Completion name the columns to read, where the content leaves it open.
	Messages, Prompt, Completion string
	// Prompts leaves out each row's final response, so that a model can give its own.
	Prompts bool
	// TrainPrompt trains the prompt of a row that has a prompt and a completion as a conversation's turns would be.
	TrainPrompt bool

	Keep    []string // the columns for [data.Episode.Column]
	KeepAll bool
	Only    []string // unless it is nil, rows are taken to have no other columns

	FirstRow int                // the number of the first row
	Skip     func(*data.BadRow) // is told of each bad row; if it is nil, a bad row is an error
	Spill    *Spill             // nil keeps all the text in memory
}

// Path loads the training episodes of a file, a folder or a glob. The named columns are kept for [data.Episode.Column].
func Path(ctx context.Context, path string, columns ...string) (*Set, error) {
	found, err := datafiles.Find(ctx, datafiles.Source{Path: path}, datafiles.Train, nil)
	if err != nil {
		return nil, err
	}
	return Files(ctx, found.Files, Options{Keep: columns})
}

// Files loads the episodes in Parquet, JSONL, JSON or CSV files, which may be packed with gzip or zstd.
// It is an error if they have no rows.
func Files(ctx context.Context, files []string, o Options) (*Set, error) {
	r := setReader{Options: o, seen: map[string]bool{}}
	digest := sha256.New()
	for _, file := range files {
		before := r.set.Rows
		sum, err := r.readFile(ctx, file, datafiles.MayBeMetadata(file, files))
		_, placed := errors.AsType[*data.BadRow](err)
		switch {
		case err == errMetadata, err == nil && r.set.Rows == before:
			r.set.Ignored = append(r.set.Ignored, file)
		case placed:
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("%s: %w", file, err)
		default:
			r.set.Files = append(r.set.Files, file)
			digest.Write(sum)
		}
	}
	if r.set.Rows == 0 {
		return nil, fmt.Errorf("%s: the data set is empty: it has no rows", strings.Join(files[:min(len(files), 3)], ", "))
	}
	r.set.Columns = slices.Sorted(maps.Keys(r.seen))
	r.set.Digest = hex.EncodeToString(digest.Sum(nil))
	return &r.set, o.Spill.flush()
}

type setReader struct {
	Options
	set  Set
	seen map[string]bool // the columns of all the files

	file   *data.File
	inFile map[string]bool // its columns
}

var errMetadata = errors.New("the file holds no episodes")

// readFile adds a file's episodes, and returns a hash of its content.
func (r *setReader) readFile(ctx context.Context, path string, mayBeMetadata bool) ([]byte, error) {
	first := r.set.Rows
	r.file, r.inFile = &data.File{Path: path}, map[string]bool{}
	defer func() { r.file.Columns = slices.Sorted(maps.Keys(r.inFile)) }()
	add := func(row table.Row, note string) error {
		where := fmt.Sprintf("%s: row %d", path, r.FirstRow+r.set.Rows)
		if row.Line > 0 {
			where += fmt.Sprintf(" (line %d)", row.Line)
		} else if r.FirstRow+first > 0 {
			where += fmt.Sprintf(" (row %d of this file)", r.set.Rows-first)
		}
		err := row.Err
		if err == nil {
			err = r.add(row, where, note)
		}
		if err != nil {
			bad := data.NewBadRow(where, err)
			if mayBeMetadata && r.set.Rows == first && bad.Cause == jsonval.NoLayout {
				return errMetadata
			}
			if r.Skip == nil {
				return bad
			}
			r.Skip(bad)
		} else if r.Spill != nil {
			if err := r.Spill.put(r.set.Episodes[len(r.set.Episodes)-1]); err != nil {
				return err
			}
		}
		r.set.Rows++
		return nil
	}
	return table.Read(ctx, path, table.Options{Wanted: r.wanted, Known: r.knows}, func(row table.Row) error {
		rows, note := r.unwrap(row)
		for _, row := range rows {
			if err := add(row, note); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *setReader) add(raw table.Row, where, note string) error {
	row, err := asRecord(raw)
	if err != nil {
		return err
	}
	if r.Only != nil {
		maps.DeleteFunc(row, func(name string, _ jsonval.Value) bool { return !slices.Contains(r.Only, name) })
	}
	p := rowParser{Options: &r.Options, row: row}
	if err := p.parse(); err != nil {
		return err
	}
	e := p.episode
	e.Row, e.Where, e.File, e.Columns = r.FirstRow+r.set.Rows, where, r.file, jsonval.Record{}
	for name, value := range row {
		if r.seen[name], r.inFile[name] = true, true; r.keeps(name) {
			e.Columns[name] = value
		}
	}
	for _, path := range r.Keep {
		// A table may hold an object as text, which an episode can't look into.
		if value := row.At(path); value != nil && e.Column(path) == nil {
			e.Columns[path] = value
		}
	}
	if slices.Contains(r.Keep, data.AdmissibleColumn) && !r.Prompts {
		if err := moveAdmissible(e); err != nil {
			return err
		}
	}
	r.set.Episodes = append(r.set.Episodes, e)
	for _, text := range append(p.notes, note) {
		r.note(text, where)
	}
	return nil
}

func (r *setReader) note(text, where string) {
	const most = 20 // rows may each name their columns differently
	if i := slices.IndexFunc(r.set.Notes, func(n Note) bool { return n.Text == text }); i >= 0 {
		r.set.Notes[i].Rows++
	} else if text != "" && len(r.set.Notes) < most {
		r.set.Notes = append(r.set.Notes, Note{text, 1, where})
	}
}

func (o *Options) keeps(column string) bool { return o.KeepAll || leadsInto(column, o.Keep...) }

// knows reports whether a column may hold part of an episode.
func (o *Options) knows(column string) bool {
	return leadsInto(column, o.Messages, o.Prompt, o.Completion) || slices.Contains(layoutColumns, strings.ToLower(column))
}

// wanted spares the reading of other columns where a conversation need not be looked for in them.
func (o *Options) wanted(columns []string) []string {
	if !slices.Contains(columns, "messages") && !slices.Contains(columns, o.Messages) {
		return columns
	}
	return slices.DeleteFunc(columns, func(column string) bool { return !o.keeps(column) && !o.knows(column) })
}

// leadsInto reports whether one of the paths is the column, in any case, or a field within it.
func leadsInto(column string, paths ...string) bool {
	return column != "" && slices.ContainsFunc(paths, func(path string) bool {
		rest, ok := strings.CutPrefix(strings.ToLower(path), strings.ToLower(column))
		return ok && (rest == "" || rest[0] == '.')
	})
}
