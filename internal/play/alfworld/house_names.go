package alfworld

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	housePrefix = "house:"
	usualHouse  = "usual:"
	houseNaming = "a house is named by a whole number, such as house:7, house:usual:7 or house:unusual:7"
	mostHouses  = 1_000_000
)

// Houses is a range of generated houses.
type Houses struct {
	Sort        string // "", "usual:" or "unusual:"
	First, Last uint64 // seeds
}

// IsHouse reports whether a name is of generated houses, house:7 or house:0-99, rather than a path.
func IsHouse(name string) bool { return strings.HasPrefix(name, housePrefix) }

// ParseHouses reads the name of one house, or of a range.
func ParseHouses(name string) (h Houses, _ error) {
	for _, sort := range []string{usualHouse, "un" + usualHouse} {
		if strings.HasPrefix(name, housePrefix+sort) {
			h.Sort = sort
		}
	}
	from, to, isRange := strings.Cut(strings.TrimPrefix(name, housePrefix+h.Sort), "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(from, 10, 64)
	last, errLast := strconv.ParseUint(to, 10, 64)
	switch {
	case !IsHouse(name) || !isRange && errFirst != nil:
		return h, fmt.Errorf("%s: %s", name, houseNaming)
	case errFirst != nil || errLast != nil || last < first:
		return h, fmt.Errorf("%s: a range of houses is its first and last seeds, such as house:0-99", name)
	case last-first >= mostHouses:
		return h, fmt.Errorf("%s: a range may hold at most %d houses", name, mostHouses)
	}
	return Houses{h.Sort, first, last}, nil
}

// String is the name under which a [Loader] generates the houses.
func (h Houses) String() string {
	if h.Last == h.First {
		return h.name(h.First)
	}
	return fmt.Sprintf("%s-%d", h.name(h.First), h.Last)
}

// Names lists the houses one by one.
func (h Houses) Names() []string {
	names := make([]string, h.Last-h.First+1)
	for i := range names {
		names[i] = h.name(h.First + uint64(i))
	}
	return names
}

func (h Houses) name(seed uint64) string { return housePrefix + h.Sort + strconv.FormatUint(seed, 10) }
