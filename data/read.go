package data

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/rundir"
)

// Set is a data set, read into memory.
type Set struct {
	Episodes []*Episode
	Files    []string // in the order read
	Ignored  []string // files in the folder that look like data, but are not named as Parquet or JSONL
	Columns  []string // every column that any row has, sorted
	Digest   string   // of the files' content; their names and times play no part
}

// Read loads the episodes in a file, a folder or the files that a glob matches. Each file is Parquet or
// JSONL, told by its content. The named columns are kept for [Episode.Column]. A bad row is an error.
func Read(ctx context.Context, path string, columns ...string) (*Set, error) {
	r := setReader{keep: columns, seen: map[string]bool{}}
	if err := r.set.find(path); err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, file := range r.set.Files {
		sum, err := r.readFile(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		digest.Write(sum)
	}
	if len(r.set.Episodes) == 0 {
		return nil, fmt.Errorf("%s: the data set is empty: it has no rows", path)
	}
	r.set.Columns = slices.Sorted(maps.Keys(r.seen))
	r.set.Digest = hex.EncodeToString(digest.Sum(nil))
	return &r.set, nil
}

// find lists the files that path names.
func (s *Set) find(path string) error {
	matches := []string{path}
	if _, err := os.Stat(path); err != nil {
		switch {
		case strings.Contains(path, "**"):
			return fmt.Errorf("%s: ** is not supported; name the folder, which is searched to any depth", path)
		case strings.ContainsAny(path, "*?["):
			if matches, err = filepath.Glob(path); len(matches) == 0 {
				return errors.Join(fmt.Errorf("%s: no file matches", path), err)
			}
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s: no such file or folder; a data set is a local Parquet or JSONL file, a folder or a glob", path)
		default:
			return err
		}
	}
	for _, match := range matches {
		if info, err := os.Stat(match); err != nil || !info.IsDir() {
			s.Files = append(s.Files, match)
		} else if err := s.findIn(match); err != nil {
			return err
		}
	}
	if len(s.Files) == 0 {
		return fmt.Errorf("%s: the folder holds no .parquet or .jsonl file", path)
	}
	return nil
}

func (s *Set) findIn(folder string) error {
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", folder, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || rundir.IsRun(filepath.Join(folder, name))) { // a run's logs are JSONL too
			return fs.SkipDir
		}
		if hidden || entry.IsDir() {
			return nil
		}
		switch strings.ToLower(filepath.Ext(name)) {
		case ".parquet", ".jsonl", ".ndjson":
			s.Files = append(s.Files, filepath.Join(folder, name))
		case ".json", ".csv", ".tsv", ".arrow", ".gz", ".zst":
			s.Ignored = append(s.Ignored, filepath.Join(folder, name))
		}
		return nil
	})
}

type setReader struct {
	set  Set
	keep []string
	seen map[string]bool
}

// A rowFunc receives each row of a file, or what is wrong with it. line is 0 in a file without lines.
type rowFunc func(row record, line int, err error) error

// readFile adds a file's episodes, and returns a hash of its content.
func (r *setReader) readFile(ctx context.Context, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	hash := sha256.New()
	in := bufio.NewReaderSize(io.TeeReader(file, hash), 1<<16)
	head, err := in.Peek(64)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if err := refuseFormat(head); err != nil {
		return nil, err
	}

	first := len(r.set.Episodes)
	add := func(row record, line int, err error) error {
		n := len(r.set.Episodes)
		place := fmt.Sprintf("row %d", n)
		if line > 0 {
			place += fmt.Sprintf(" (line %d)", line)
		} else if first > 0 {
			place += fmt.Sprintf(" (row %d of this file)", n-first)
		}
		if err == nil {
			err = r.add(row, path+": "+place)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		return ctx.Err()
	}
	if !bytes.HasPrefix(head, []byte(parquetMagic)) {
		err = readJSONL(in, add)
		return hash.Sum(nil), err
	}
	size, err := io.Copy(io.Discard, in)
	if err != nil {
		return nil, err
	}
	return hash.Sum(nil), readParquet(file, size, append(layoutColumns(), r.keep...), add)
}

func (r *setReader) add(row record, where string) error {
	e, err := parseEpisode(row)
	if err != nil {
		return err
	}
	e.Row, e.Where, e.columns = len(r.set.Episodes), where, record{}
	for name, value := range row {
		r.seen[name] = true
		if slices.Contains(r.keep, name) {
			e.columns[name] = value
		}
	}
	r.set.Episodes = append(r.set.Episodes, e)
	return nil
}

// refuseFormat names the files that people take for data, and heed cannot read.
func refuseFormat(head []byte) error {
	if len(head) == 0 {
		return errors.New("the file is empty")
	}
	for _, format := range []struct{ magic, problem string }{
		{"version https://git-lfs", "this is a Git LFS pointer, not the data; fetch it with `git lfs pull`"},
		{"\x1f\x8b", "this is a gzip file; unpack it first"},
		{"\x28\xb5\x2f\xfd", "this is a zstd file; unpack it first"},
		{"PK\x03\x04", "this is a zip archive or a spreadsheet; heed reads Parquet and JSONL"},
		{"ARROW1", "this is an Arrow file; write it as Parquet"},
		{"\xff\xff\xff\xff", "this is an Arrow file; write it as Parquet"},
	} {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return errors.New(format.problem)
		}
	}
	return nil
}
