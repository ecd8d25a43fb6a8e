package datafiles

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/heed/heed/internal/ui"
)

// The usual splits.
const (
	Train      = "train"
	Validation = "validation"
	Test       = "test"
)

var keywords = map[string]string{
	"train": Train, "training": Train,
	"validation": Validation, "valid": Validation, "dev": Validation, "val": Validation,
	"test": Test, "testing": Test, "eval": Test, "evaluation": Test,
}

// Usual is the usual name of a split.
func Usual(split string) string {
	if name, ok := keywords[strings.ToLower(split)]; ok {
		return name
	}
	return split
}

// NamedSplit is the usual split that a value such as "dev" or "valid_unseen" stands for, or "".
func NamedSplit(value string) string { return keywordIn(value) }

// NoSplit is the error for a split that a data set lacks.
type NoSplit struct {
	Path, Split string
	Splits      []string // those that it has
}

func (e *NoSplit) Error() string {
	return fmt.Sprintf("%s: there is no split %q, only %q", e.Path, e.Split, e.Splits)
}

// shard matches the names that push_to_hub gives.
var shard = regexp.MustCompile(`(?:^|/)data/([^/]+)-\d{5}-of-\d{5}[^/]*$`)

// splitOf is the split that a file's name or its folder's puts it in, or "".
func splitOf(name string) string {
	if m := shard.FindStringSubmatch(name); m != nil && keywordIn(m[1]) != "" {
		return Usual(m[1])
	}
	parts := strings.Split(strings.ToLower(name), "/")
	slices.Reverse(parts)
	parts[0], _, _ = strings.Cut(parts[0], extension(name))
	// A part that is a keyword and nothing else outranks one that only has one, as train/ does test_case_1.json.
	for _, find := range []func(string) string{func(part string) string { return keywords[part] }, keywordIn} {
		for _, part := range parts {
			if split := find(part); split != "" {
				return split
			}
		}
	}
	return ""
}

// keywordIn is the split of the last keyword among the words of a name.
func keywordIn(name string) (split string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if keywords[word] != "" {
			split = keywords[word]
		}
	}
	return split
}

// choose keeps the split's files among those under root. Files that name no split are the training split where none
// names that, and always in a glob. A glob of nothing but one split's files means them, whichever it is.
func (f *finder) choose(names []string, root string, glob bool) (chosen []string, err error) {
	within := func(name string) string {
		return strings.TrimPrefix(name, strings.TrimSuffix(path.Clean(root), "/")+"/")
	}
	splits := map[string]bool{}
	for _, name := range names {
		splits[splitOf(within(name))] = true
	}
	want := Usual(f.split)
	if glob && len(splits) == 1 {
		if want == Train {
			return names, nil
		}
		if keywords[want] != "" {
			return nil, &NoSplit{f.Path, f.split, []string{Train}}
		}
	}
	word := regexp.MustCompile(`(?i)(?:^|\PL)` + regexp.QuoteMeta(want) + `(?:\PL|$)`)
	var others []string
	for _, name := range names {
		switch split := splitOf(within(name)); {
		case split == want, split == "" && want == Train && (glob || !splits[Train]), keywords[want] == "" &&
			word.MatchString(within(name)):
			chosen = append(chosen, name)
		default:
			others = append(others, within(name))
		}
	}
	if chosen == nil {
		if splits[""] {
			splits[Train] = true
		}
		delete(splits, "")
		return nil, &NoSplit{f.Path, f.split, slices.Sorted(maps.Keys(splits))}
	}
	if others != nil {
		f.notices = append(f.notices, fmt.Sprintf("%s: left out what is not named as its %s split: %s", f.Path, want, ui.FirstFew(others)))
	}
	return chosen, nil
}
