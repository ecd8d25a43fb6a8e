// Package table reads the rows of a data file as JSON, whatever its format, compression and encoding.
// All three are told by the content, never by the name. It knows nothing of what the columns mean.
package table

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/internal/files"
)

// A Row is a file's row, or what is wrong with it.
type Row struct {
	Value json.RawMessage            // of a JSON row that is no object
	Cells map[string]json.RawMessage // by column; nil for a column that was not wanted
	Line  int                        // where it starts; 0 in a file without lines
	Err   error
}

// Options are what a caller knows about the columns. The zero value knows nothing.
type Options struct {
	// Wanted picks the columns to read of a Parquet file's.
	Wanted func(columns []string) []string
	// Known recognises a column's name, which tells a CSV file's header from a title above it.
	Known func(column string) bool
}

// Read passes each row of a file to each, until that returns an error. It returns the SHA-256 of the file.
func Read(ctx context.Context, path string, o Options, each func(Row) error) (digest []byte, err error) {
	file, err := open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, cancellable{ctx, file})
	if err != nil {
		return nil, err
	}
	r := reader{ctx, o, each, newAllowance(size)}
	return hash.Sum(nil), r.read(io.NewSectionReader(file, 0, size))
}

// open returns a file that can be read more than once, which a pipe cannot.
func open(ctx context.Context, path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return file, nil
	}
	defer file.Close()
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil, cmp.Or(err, errors.New("this is neither a file nor a pipe"))
	}
	return spool(cancellable{ctx, file})
}

// spool copies in to a file that has no name, so nothing is left of it whatever happens.
func spool(in io.Reader) (*os.File, error) {
	file, err := os.CreateTemp("", "heed-data-")
	if err != nil {
		return nil, err
	}
	os.Remove(file.Name())
	if _, err = io.Copy(file, in); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// cancellable is a reader that stops when its context ends.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (p cancellable) Read(buffer []byte) (int, error) {
	if err := p.ctx.Err(); err != nil {
		return 0, err
	}
	return p.Reader.Read(buffer)
}

type reader struct {
	ctx context.Context
	Options
	each func(Row) error
	room allowance
}

// headSize is how much of a file its format is told from.
const headSize = 1 << 20

func (r *reader) read(file *io.SectionReader) error {
	stream, size, err := r.unpacked(file)
	if err != nil {
		return err
	}
	defer stream.Close()
	window := int(min(size+size/2, headSize)) + 16 // UTF-16 can grow by half as UTF-8
	in := bufio.NewReaderSize(cancellable{r.ctx, stream}, window)
	mark, _ := in.Peek(len(parquetMagic))
	switch {
	case string(mark) != parquetMagic:
		return r.readText(bufio.NewReaderSize(files.TextReader(in), window))
	case !isCompressed(file):
		return r.readParquet(file)
	}
	plain, err := spool(in)
	if err != nil {
		return err
	}
	defer plain.Close()
	return r.readParquet(io.NewSectionReader(plain, 0, size))
}

func (r *reader) readText(in *bufio.Reader) error {
	head, err := in.Peek(in.Size())
	if err != nil && err != io.EOF {
		return err
	}
	if err := refuse(head); err != nil {
		return err
	}
	lines := firstLines(head, 2)
	switch {
	case isJSONL(lines):
		return r.readJSONL(in)
	case lines[0][0] == '[' || lines[0][0] == '{':
		return r.readJSON(in)
	}
	return r.readCSV(in, head)
}

// firstLines returns up to n lines that are not blank, trimmed.
func firstLines(text []byte, n int) (lines [][]byte) {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = trim(line); len(line) > 0 {
			if lines = append(lines, line); len(lines) == n {
				break
			}
		}
	}
	return lines
}

// trim also takes off the byte-order mark that each of several files joined with cat starts with.
func trim(line []byte) []byte { return bytes.Trim(line, " \t\r\n\ufeff") }

// refuse names the files that people take for data, and heed cannot read.
func refuse(head []byte) error {
	if len(head) == 0 {
		return errors.New("the file is empty")
	}
	const formats = "; heed reads Parquet, JSONL, JSON and CSV, plain or packed with gzip, zstd or xz"
	for _, format := range []struct{ magic, problem string }{
		{"version https://git-lfs", "this is a Git LFS pointer, not the data; fetch it with `git lfs pull`"},
		{"/annex/objects/", "this is a git-annex pointer, not the data; fetch it with `git annex get`"},
		{"<!doctype html", "this is a web page, not the data; download the raw file"},
		{"<html", "this is a web page, not the data; download the raw file"},
		{"```", "the file starts with a Markdown fence; remove the lines that start with ```"},
		{"PK\x03\x04", "this is a zip archive or a spreadsheet; unpack it, or save it as CSV"},
		{"\xd0\xcf\x11\xe0", "this is a spreadsheet; save it as CSV"},
		{"BZh91AY", "this is a bzip2 file" + formats},
		{"ARROW1", "this is an Arrow file; write it as Parquet, as with `to_parquet`"},
		{"\xff\xff\xff\xff", "this is an Arrow file; write it as Parquet, as with `to_parquet`"},
		{"PARE\x15", "this Parquet file is encrypted; write it without encryption"},
	} {
		start := string(head[:min(len(head), len(format.magic))])
		if start == format.magic || utf8.ValidString(start) && strings.EqualFold(start, format.magic) {
			return errors.New(format.problem)
		}
	}
	switch start := head[:min(len(head), 512)]; {
	case bytes.HasPrefix(start[min(len(start), 257):], []byte("ustar")):
		return errors.New("this is a tar archive; unpack it, and name the folder")
	case len(bytes.Trim(start, "\x00")) == 0:
		return errors.New("the file starts with nothing but zeros, as a download that never finished does; copy or download it again")
	case bytes.IndexByte(start[:min(len(start), 16)], 0) >= 0:
		return errors.New("the file is binary, UTF-32, or UTF-16 without a byte-order mark" + formats + "; save text as UTF-8")
	}
	return nil
}

var errEncoding = jsonval.Faultf("text that is not UTF-8", "the text is not valid UTF-8; save the file as UTF-8")
