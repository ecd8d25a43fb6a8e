package table

import "fmt"

// The limits that docs/data-files.md states.
const (
	maxRow   = 32 << 20 // bytes in a row
	maxDepth = 100      // lists and objects within each other

	// A file may unpack to maxExpansion times its size, or to freeExpansion bytes if that is more.
	maxExpansion  = 500
	freeExpansion = 64 << 20
)

var (
	errTooLarge = Faultf("a row that is too large", "the row is larger than the limit of %d MiB; give each conversation a row of its own", maxRow>>20)
	errTooDeep  = Faultf("nesting that is too deep", "lists and objects are nested deeper than the limit of %d levels", maxDepth)
	errExpands  = fmt.Errorf("the file unpacks to more than the limit of %d times its size; if it really is data, store it as plain JSONL", maxExpansion)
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

// A nesting follows JSON byte by byte, without checking it.
type nesting struct {
	depth           int
	quoted, escaped bool
}

func (n *nesting) step(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.quoted:
		// No string holds a line's end, so a lost quote spoils one line at most.
		n.escaped, n.quoted = c == '\\', c != '"' && c != '\n'
	case c == '"':
		n.quoted = true
	case c == '{' || c == '[':
		n.depth++
	case c == '}' || c == ']':
		n.depth--
	}
}

func tooDeep(text []byte) bool {
	var n nesting
	for _, c := range text {
		if n.step(c); n.depth > maxDepth {
			return true
		}
	}
	return false
}
