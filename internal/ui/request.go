package ui

import (
	"errors"
	"io/fs"
)

// ErrWrong is matched by every error that [Wrong] marked.
var ErrWrong = errors.New("the request is wrong")

type wrong struct{ error }

func (w wrong) Unwrap() []error { return []error{w.error, ErrWrong} }

// Wrong marks err as the request's fault. It returns nil for nil.
func Wrong(err error) error {
	if err == nil {
		return nil
	}
	return wrong{err}
}

// WrongIfMissing marks err as the request's fault when it says that something named does not exist.
func WrongIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Wrong(err)
	}
	return err
}

// IsWrong reports whether err was marked by [Wrong].
func IsWrong(err error) bool { return errors.Is(err, ErrWrong) }
