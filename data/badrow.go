package data

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/heed/heed/data/internal/table"
)

// A BadRow is the error for a row that cannot be read or rendered, which says nothing of the other rows.
type BadRow struct {
	Where string
	Cause string // the same few words for all rows that fail alike
	Err   error
}

func (b *BadRow) Error() string { return b.Where + ": " + b.Err.Error() }
func (b *BadRow) Unwrap() error { return b.Err }

// particulars matches what differs between errors of one kind.
var particulars = regexp.MustCompile(`messages\[\d+\]: `)

func NewBadRow(where string, err error) *BadRow {
	if fault, ok := errors.AsType[*table.Fault](err); ok {
		return &BadRow{where, fault.Cause, err}
	}
	cause, _, _ := strings.Cut(particulars.ReplaceAllString(err.Error(), ""), "; ")
	return &BadRow{where, cause, err}
}

// The causes that several checks share.
const (
	NoLayout    = "no conversation or prompt"
	WrongType   = "a value of the wrong type"
	BadToolCall = "a malformed tool call"
)

// MustBe is the error for a value of the wrong type. If the value is text that failed as JSON, cause says more.
func MustBe(name, want string, value RawValue, cause error) error {
	if _, ok := errors.AsType[*table.Fault](cause); ok && LooksNested(value) {
		return fmt.Errorf("`%s`: %w", name, cause)
	}
	return table.Faultf(WrongType, "`%s` must be %s, not %s", name, want, Excerpt(value))
}
