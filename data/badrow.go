package data

import (
	"errors"
	"regexp"
	"strings"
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

// A causer is an error that words its own [BadRow.Cause].
type causer interface {
	error
	Cause() string
}

// NewBadRow gives an error its place, and its cause: its own, or else its text up to the advice after a semicolon.
func NewBadRow(where string, err error) *BadRow {
	if fault, ok := errors.AsType[causer](err); ok {
		return &BadRow{where, fault.Cause(), err}
	}
	cause, _, _ := strings.Cut(particulars.ReplaceAllString(err.Error(), ""), "; ")
	return &BadRow{where, cause, err}
}
