package table

import "fmt"

// Past one of these limits, a row or a file is refused at once, in bounded memory.
const (
	// A file may unpack to maxExpansion times its size, or to freeExpansion bytes if that is more.
	maxExpansion  = 500
	freeExpansion = 64 << 20
)

var (
	errExpands = fmt.Errorf("the file unpacks to more than the limit of %d times its size; if it really is data, store it as plain JSONL",
		maxExpansion)
)

// An allowance is how many more bytes a file may unpack to.
type allowance int64

func newAllowance(size int64) allowance { return allowance(max(size*maxExpansion, freeExpansion)) }

func (a *allowance) spend(bytes int64) error {
	if *a -= allowance(bytes); *a < 0 {
		return errExpands
	}
	return nil
}
