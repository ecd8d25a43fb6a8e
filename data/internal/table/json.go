package table

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/heed/heed/data/internal/jsonval"
)

// isJSONL tells a row on each line from JSON that is laid out freely, and from CSV, by the first two lines.
// The first may be a bad row.
func isJSONL(lines [][]byte) bool {
	if len(lines) == 0 {
		return true
	}
	first, second := lines[0], lines[len(lines)-1]
	switch last := first[len(first)-1]; {
	case first[0] == '[':
		return len(lines) == 2 && last == ']' && second[0] == '['
	case len(lines) == 2 && bytes.HasPrefix(second, []byte(`{"`)):
		return first[0] != '{' || last != '[' && last != ':'
	case first[0] == '{':
		return len(lines) == 1 || last == '}' || !bytes.ContainsAny(second[:1], `"{}[]`)
	}
	return false
}

// readJSONL reads a row from each line that is not blank.
func (r *reader) readJSONL(in *bufio.Reader) error {
	var line []byte
	for number, dropped := 1, false; ; {
		piece, err := in.ReadSlice('\n')
		if err != nil && err != io.EOF && err != bufio.ErrBufferFull {
			return err
		}
		if !dropped {
			line = append(line, piece...)
		}
		var failed error
		switch {
		case len(line) > jsonval.MaxRow:
			line, dropped, failed = nil, true, r.each(Row{Line: number, Err: jsonval.ErrTooLarge})
		case err != bufio.ErrBufferFull:
			failed = r.readLine(trim(line), number, err == io.EOF)
		}
		if failed != nil || err == io.EOF {
			return failed
		}
		if err == nil {
			line, number, dropped = line[:0], number+1, false
		}
	}
}

// readLine reads one row, or several where files that lack their final newline were joined.
func (r *reader) readLine(line []byte, number int, last bool) error {
	for len(line) > 0 {
		end := valueEnd(line)
		closed := end > 0
		if !closed || line[0] != '{' || !bytes.HasPrefix(trim(line[end:]), []byte("{")) {
			end = len(line)
		}
		row := parseRow(bytes.TrimSuffix(line[:end], []byte(",")))
		if row.Line = number; row.Err != nil && last && !closed && line[0] == '{' && !jsonval.TooDeep(line) {
			row.Err = jsonval.Faultf("a row that is cut off",
				"invalid JSON: the file ends in the middle of this row, so it may be cut off; copy or download it again")
		}
		if err := r.each(row); err != nil {
			return err
		}
		line = trim(line[end:])
	}
	return nil
}

// valueEnd is where the list or object that text starts with ends, or 0 if it does not.
func valueEnd(text []byte) int {
	var n jsonval.Nesting
	for i, c := range text {
		if n.Step(c); n.Depth == 0 {
			return i + 1
		}
	}
	return 0
}

// readJSON reads the items of arrays, and the values outside them, holding one at a time.
func (r *reader) readJSON(in *bufio.Reader) error {
	s := scanner{in: in, line: 1}
	for inArray := false; ; {
		c, err := s.next()
		switch {
		case err == io.EOF && inArray:
			return s.cutOff()
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case c == '[' && !inArray, c == ']' && inArray:
			inArray = !inArray
		case c == '{' || c == '[' || c == '"' || inArray && c != '}':
			if err := s.row(c, r.each); err != nil {
				return err
			}
		default:
			return fmt.Errorf("line %d: invalid JSON: %q stands where a row should start", s.line, c)
		}
	}
}

// A scanner cuts JSON into rows.
type scanner struct {
	in   *bufio.Reader
	line int
	text []byte
}

func (s *scanner) cutOff() error {
	return fmt.Errorf("the JSON is cut off: the file ends at line %d with a bracket still open; copy or download it again", s.line)
}

// next returns the first byte after what may stand between rows.
func (s *scanner) next() (byte, error) {
	for {
		c, err := s.in.ReadByte()
		if c == '\n' {
			s.line++
		}
		if err != nil || bytes.IndexByte([]byte(" \t\r\n,\ufeff"), c) < 0 {
			return c, err
		}
	}
}

// row passes on the value that starts with c. One that is past a limit is reported as soon as it is.
func (s *scanner) row(c byte, each func(Row) error) error {
	var n jsonval.Nesting
	line, dropped, bare := s.line, false, c != '{' && c != '[' && c != '"'
	for s.text = s.text[:0]; ; {
		if n.Step(c); c == '\n' {
			s.line++
		}
		if !dropped {
			s.text = append(s.text, c)
			if dropped = len(s.text) > jsonval.MaxRow || n.Depth > jsonval.MaxDepth; dropped {
				if err := each(Row{Line: line, Err: jsonval.CheckLimits(s.text)}); err != nil {
					return err
				}
			}
		}
		if !bare && n.Depth == 0 && !n.Quoted {
			break
		}
		var err error
		if c, err = s.in.ReadByte(); err == io.EOF {
			return s.cutOff()
		} else if err != nil {
			return err
		}
		if bare && (c == ',' || c == ']' || c == '\n') {
			s.in.UnreadByte()
			break
		}
	}
	if dropped {
		return nil
	}
	row := parseRow(s.text)
	row.Line = line
	return each(row)
}

// parseRow copies what it keeps of text.
func parseRow(text []byte) (row Row) {
	if !utf8.Valid(text) {
		return Row{Err: errEncoding}
	}
	var into any = &row.Value
	if bytes.HasPrefix(text, []byte("{")) {
		into = &row.Cells
	}
	row.Err = jsonval.Unmarshal(text, into)
	return row
}
