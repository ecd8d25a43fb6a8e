package alfworld

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	housePrefix = "house:"
	usualHouse  = "usual:"
	houseNaming = "a house is named by a whole number, such as house:7, house:usual:7 or house:unusual:7"
	mostHouses  = 1_000_000
)

var housesName = regexp.MustCompile(`^house:((?:un)?usual:)?([^-]*)(-(.*))?$`)

// Houses is a range of generated houses.
type Houses struct {
	Sort        string // "", "usual:" or "unusual:"
	First, Last uint64 // seeds
}

// IsHouse reports whether a name is of generated houses, house:7 or house:0-99, rather than a path.
func IsHouse(name string) bool { return strings.HasPrefix(name, housePrefix) }

// ParseHouses reads the name of one house, or of a range.
func ParseHouses(name string) (h Houses, err error) {
	parts := housesName.FindStringSubmatch(name)
	if parts == nil {
		return h, fmt.Errorf("%s: %s", name, houseNaming)
	}
	h.Sort = parts[1]
	h.First, err = strconv.ParseUint(parts[2], 10, 64)
	if h.Last = h.First; parts[3] == "" && err != nil {
		return h, fmt.Errorf("%s: %s", name, houseNaming)
	} else if parts[3] != "" && err == nil {
		h.Last, err = strconv.ParseUint(parts[4], 10, 64)
	}
	if err != nil || h.Last < h.First {
		return h, fmt.Errorf("%s: a range of houses is its first and last seeds, such as house:0-99", name)
	} else if h.Last-h.First >= mostHouses {
		return h, fmt.Errorf("%s: a range may hold at most %d houses", name, mostHouses)
	}
	return h, nil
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
