package jsonval

// Past one of these limits, a row or a file is refused at once, in bounded memory.
const (
	MaxRow   = 32 << 20 // bytes in a row
	MaxDepth = 100      // lists and objects within each other
)

// The faults of a row that is past a limit.
var (
	ErrTooLarge = Faultf("a row that is too large", "the row is larger than the limit of %d MiB; give each conversation a row of its own",
		MaxRow>>20)
	ErrTooDeep = Faultf("nesting that is too deep", "lists and objects are nested deeper than the limit of %d levels", MaxDepth)
)

// CheckLimits returns the fault of text that is too large or nested too deeply.
func CheckLimits(text []byte) error {
	switch {
	case len(text) > MaxRow:
		return ErrTooLarge
	case TooDeep(text):
		return ErrTooDeep
	}
	return nil
}

// A Nesting follows JSON byte by byte, without checking it.
type Nesting struct {
	Depth   int  // the lists and objects that are open
	Quoted  bool // within a string
	escaped bool
}

// Step moves past one byte.
func (n *Nesting) Step(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.Quoted:
		// No string holds a line's end, so a lost quote spoils one line at most.
		n.escaped, n.Quoted = c == '\\', c != '"' && c != '\n'
	case c == '"':
		n.Quoted = true
	case c == '{' || c == '[':
		n.Depth++
	case c == '}' || c == ']':
		n.Depth--
	}
}

// TooDeep reports whether text is nested deeper than [MaxDepth].
func TooDeep(text []byte) bool {
	var n Nesting
	for _, c := range text {
		if n.Step(c); n.Depth > MaxDepth {
			return true
		}
	}
	return false
}
