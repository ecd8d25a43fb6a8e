package configs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/heed/heed/internal/ui"
)

// advise returns what to say after an unknown key, and the keys that may be meant.
func advise(name string, keys []key) (advice string, meant []string) {
	var names, leaves []string
	for _, k := range keys {
		names, leaves = append(names, k.name), append(leaves, leafOf(k.name))
		if section := sectionOf(k.name); section != "" && !slices.Contains(names, section) {
			names, leaves = append(names, section), append(leaves, section)
		}
	}
	withLeaf := func(wanted ...string) (found []string) {
		for i, leaf := range leaves {
			if slices.Contains(wanted, leaf) {
				found = append(found, names[i])
			}
		}
		return found
	}
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
	section, leaf := sectionOf(name), leafOf(name)

	// From the surest guess to the least sure.
	if synonym := synonymOf(name); synonym != "" {
		meant = []string{synonym}
	} else if near := closest(leaf, leavesIn(keys, section)); near != nil {
		meant = []string{section + "." + near[0]}
	} else if meant = closest(name, slices.Concat(names, trlNames())); meant == nil || section != "" && leafOf(meant[0]) != leaf {
		meant = withLeaf(closest(leaf, leaves)...)
	}

	switch inSection := leavesIn(keys, section); {
	case len(meant) == 1 && inSection != nil && sectionOf(meant[0]) == "":
		return fmt.Sprintf("; did you mean %s, outside the %s section?", meant[0], section), meant
	case meant == nil && inSection != nil:
		return fmt.Sprintf("; %s has %s", section, strings.Join(inSection, ", ")), []string{section}
	}
	return didYouMean(meant), meant
}

// closest returns the candidates nearest to word, if they are near enough to be
// its right spelling.
func closest(word string, candidates []string) (nearest []string) {
	word = strings.ToLower(word)
	best := min(3, (len(word)+1)/4)
	for _, c := range candidates {
		if max(len(word)-len(c), len(c)-len(word)) > best {
			continue
		}
		if d := typos(word, c); d < best {
			best, nearest = d, []string{c}
		} else if d == best {
			nearest = append(nearest, c)
		}
	}
	return nearest
}

// typos counts the letters to add, drop, change or transpose to turn a into b.
func typos(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}

func didYouMean(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; did you mean " + either(names) + "?"
}

func either(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// quote shows the user's text in a message: short, with no credential, and with nothing
// in it that a terminal would act on.
func quote(text string) string {
	const longest = 80
	text = ui.HideSecrets(text)
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return strconv.Quote(text)
}

// printable quotes text only if it must.
func printable(text string) string {
	text = ui.HideSecrets(text)
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
