package data

import (
	"regexp"
	"strings"
)

// A SplitPart is a split, or the rows From to To of it. Each bound is "", a number or a percentage, and may count from the end.
type SplitPart struct{ Name, From, To string }

var partPattern = regexp.MustCompile(`^\s*([\pL\pN_.-]+)(?:\[(-?\d{1,15}%?)?:(-?\d{1,15}%?)?\])?\s*$`)

// ParseSplit reads a split as datasets writes it, such as train[:10%]+validation. It is nil if the text is none.
func ParseSplit(text string) (parts []SplitPart) {
	for part := range strings.SplitSeq(text, "+") {
		m := partPattern.FindStringSubmatch(part)
		if m == nil {
			return nil
		}
		parts = append(parts, SplitPart{m[1], m[2], m[3]})
	}
	return parts
}
