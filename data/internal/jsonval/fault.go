package jsonval

import (
	"errors"
	"fmt"
)

// A Fault is what is wrong with one row. The rest of the file can still be read.
type Fault struct {
	cause   string
	message string
}

func (f *Fault) Error() string { return f.message }

// Cause is the same few words for all faults of a kind.
func (f *Fault) Cause() string { return f.cause }

// Faultf returns a [Fault].
func Faultf(cause, format string, args ...any) error {
	return &Fault{cause, fmt.Sprintf(format, args...)}
}

// The causes that several checks share.
const (
	NoLayout    = "no conversation or prompt"
	WrongType   = "a value of the wrong type"
	BadToolCall = "a malformed tool call"
)

// MustBe is the error for a value of the wrong type. If the value is text that failed as JSON, cause says more.
func MustBe(name, want string, value Value, cause error) error {
	if _, ok := errors.AsType[*Fault](cause); ok && LooksNested(value) {
		return fmt.Errorf("`%s`: %w", name, cause)
	}
	return Faultf(WrongType, "`%s` must be %s, not %s", name, want, Excerpt(value))
}
