package table

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/data/internal/jsonval"
)

// titleLines is how many lines may stand above a header.
const titleLines = 10

// A dialect is how a CSV file was written.
type dialect struct {
	comma  rune
	padded bool // a space follows each delimiter
	titles int  // lines above the header
}

func (d dialect) reader(in io.Reader) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.TrimLeadingSpace, r.FieldsPerRecord = d.comma, d.padded, -1
	return r
}

// sniff finds the header: the first line that names a known column, or else the first with any text.
// Of the delimiters that show it, the one that gives the most columns wins.
func (r *reader) sniff(head []byte) dialect {
	best, most := dialect{comma: ','}, 0
	for n, line := range bytes.SplitN(head, []byte("\n"), titleLines+2) {
		known, first := false, most == 0
		for _, comma := range ",;\t|" {
			d := dialect{comma, comma != '\t' && bytes.Contains(line, []byte(string(comma)+" ")), n}
			names, _ := d.reader(bytes.NewReader(line)).Read()
			names = slices.DeleteFunc(names, func(name string) bool { return strings.Trim(name, ",;\t| ") == "" })
			knows := r.Known != nil && slices.ContainsFunc(names, func(name string) bool { return r.Known(strings.TrimSpace(name)) })
			if knows && !known || len(names) > most && (knows || first && !known) {
				best, most, known = d, len(names), knows
			}
		}
		if known || n == titleLines {
			break
		}
	}
	return best
}

// readCSV reads every cell as text, and an empty one as null.
func (r *reader) readCSV(text io.Reader, head []byte) error {
	in := &csvInput{Reader: text, lineEnd: string(lineEnd.Find(head))}
	head = in.mend(head)
	d := r.sniff(head)
	records := d.reader(in)
	var header []string
	for lone := false; ; {
		in.unparsed = 0
		cells, err := records.Read()
		malformed, _ := errors.AsType[*csv.ParseError](err)
		var row Row
		switch {
		case err == io.EOF && lone: // such as the "Entry not found" that a failed download saves
			return notCSV(head)
		case err == io.EOF:
			return nil
		case in.unparsed > jsonval.MaxRow:
			return fmt.Errorf("a row is larger than the limit of %d MiB, or has a quote that is never closed", jsonval.MaxRow>>20)
		case malformed != nil:
			row = Row{Line: malformed.StartLine, Err: jsonval.Faultf("invalid CSV", "invalid CSV at line %d: %v; the file may be cut off, "+
				"or else quote the whole cell and double each quote within it", malformed.Line, malformed.Err)}
		case err != nil:
			return err
		default:
			row.Line, _ = records.FieldPos(0)
		}
		switch {
		case row.Line <= d.titles || err == nil && isBlank(cells):
			continue
		case header == nil && row.Err != nil:
			return notCSV(head)
		case header == nil:
			if header, err = columnNames(cells); err != nil {
				return fmt.Errorf("line %d: %w", row.Line, err)
			}
			lone = len(header) == 1 && (r.Known == nil || !r.Known(header[0]))
			continue
		case row.Err != nil:
		case slices.Equal(cells, header): // files joined with cat
			continue
		default:
			row.Cells, row.Err = named(header, cells)
		}
		lone = false
		if err := r.each(row); err != nil {
			return err
		}
	}
}

func notCSV(head []byte) error {
	return fmt.Errorf("the file is neither Parquet, JSON nor CSV: it starts with %q", jsonval.Excerpt(head))
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func columnNames(cells []string) ([]string, error) {
	seen := map[string]bool{}
	for i, cell := range cells {
		name := strings.TrimSpace(cell)
		switch {
		case !utf8.ValidString(name):
			return nil, errEncoding
		case seen[name] && name != "":
			return nil, fmt.Errorf("the header has two columns named %q; rename one", jsonval.Excerpt([]byte(name)))
		}
		cells[i], seen[name] = name, true
	}
	for cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells, nil
}

// named leaves out a column with no name, such as pandas' index.
func named(header, cells []string) (map[string]json.RawMessage, error) {
	if len(cells) < len(header) || !isBlank(cells[len(header):]) {
		return nil, jsonval.Faultf("a wrong number of cells", "the header has %d cells but this row has %d; the file may be cut off, "+
			"or else quote any cell that holds the delimiter or a line's end", len(header), len(cells))
	}
	row := make(map[string]json.RawMessage, len(header))
	for i, name := range header {
		switch {
		case !utf8.ValidString(cells[i]):
			return nil, errEncoding
		case name == "":
		case cells[i] == "":
			row[name] = json.RawMessage("null")
		default:
			row[name] = jsonval.Marshal(cells[i])
		}
	}
	return row, nil
}

// csvInput gives package csv what it lacks: a bound on a record's size, and lines that end in neither LF nor CRLF.
type csvInput struct {
	io.Reader
	lineEnd  string // of the first line
	unparsed int    // bytes read since the last record
}

var lineEnd = regexp.MustCompile(`\r{0,2}\n|\r`)

func (c *csvInput) mend(text []byte) []byte {
	switch c.lineEnd {
	case "\r": // Excel's "CSV (Macintosh)"
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	case "\r\r\n": // Python's csv on Windows, in a file opened without newline=""
		return bytes.ReplaceAll(text, []byte("\r"), nil)
	}
	return text
}

func (c *csvInput) Read(buffer []byte) (int, error) {
	if c.unparsed > jsonval.MaxRow {
		return 0, jsonval.ErrTooLarge
	}
	n, err := c.Reader.Read(buffer)
	c.unparsed += n
	return copy(buffer, c.mend(buffer[:n])), err
}
