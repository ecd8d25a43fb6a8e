package data

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readJSONL reads one JSON object a line. Blank lines are passed over, and a line may be of any length.
func readJSONL(in *bufio.Reader, add rowFunc) error {
	// Windows PowerShell redirects output as UTF-16.
	if mark, _ := in.Peek(2); string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff" {
		in = bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	}
	rows := 0
	for number := 1; ; number++ {
		line, readErr := in.ReadBytes('\n')
		if readErr != nil && readErr != io.EOF {
			return readErr
		}
		// Files joined with cat have a byte-order mark at the start of each.
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			row, err := parseLine(line, rows == 0)
			if err := add(row, number, err); err != nil {
				return err
			}
			rows++
		}
		if readErr == io.EOF {
			return nil
		}
	}
}

func parseLine(line []byte, first bool) (record, error) {
	switch {
	case first && line[0] == '[':
		return nil, errors.New("this is a JSON array, but JSONL has one object a line; convert it with `jq -c '.[]'`")
	case string(line) == "{":
		return nil, errors.New("this JSON is spread over several lines, but JSONL has one object a line; convert it with `jq -c .`")
	case first && line[0] != '{':
		return nil, fmt.Errorf("the file is neither Parquet nor JSONL (heed does not read CSV or plain text): it starts with %q", excerpt(line))
	case line[0] != '{':
		return nil, fmt.Errorf("a row must be a JSON object, not %q", excerpt(line))
	case !utf8.Valid(line):
		return nil, errors.New("the text is not valid UTF-8; save the file as UTF-8")
	}
	var row record
	err := json.Unmarshal(line, &row)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("invalid JSON at byte %d of the line: %w", syntax.Offset, err)
	}
	return row, err
}
