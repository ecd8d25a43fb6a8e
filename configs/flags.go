package configs

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Flag turns --name and the words after it into an override, as TRL's command line reads them, and says how many
// of the words it took. A switch may stand alone, --no_name turns it off, and a list may be several words.
// The override is "" if the flag needs a value and has none.
func Flag(name string, words []string) (override string, took int) {
	if end := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "--") }); end >= 0 {
		words = words[:end]
	}
	name = undashed(name)
	if rest, ok := strings.CutPrefix(name, "no_"); ok && !isSwitch(name) && isSwitch(rest) {
		return rest + "=false", 0
	}
	if isSwitch(name) && (len(words) == 0 || !isSwitchValue(name, words[0])) {
		return name + "=true", 0
	}
	if len(words) == 0 {
		return "", 0
	}
	for took = 1; took < len(words) && isList(name) && !endsList(words[took]); {
		took++
	}
	if took == 1 {
		return name + "=" + words[0], 1
	}
	items := make([]string, took)
	for i := range items {
		items[i] = strconv.Quote(words[i])
	}
	return name + "=[" + strings.Join(items, ", ") + "]", took
}

// undashed spells a key with underscores, where the command line may have dashes. A name that is no key, such as a split's, stays.
func undashed(name string) string {
	plain := strings.ReplaceAll(name, "-", "_")
	if sectionOf(name) == "" || indexOf(allKeys(), plain) >= 0 {
		return plain
	}
	return name
}

func isSwitch(name string) bool {
	keys := allKeys()
	if i := indexOf(keys, name); i >= 0 {
		t := keys[i].value().Type()
		return t == reflect.TypeFor[bool]() || t == reflect.TypeFor[*bool]()
	}
	t, _ := translationOf(name)
	f, _ := foreignKey(name)
	return t.isSwitch || slices.Contains(strings.Fields(f.switches), name)
}

func isSwitchValue(name, word string) bool {
	n := &node{text: word}
	_, ok := n.boolean()
	// Two of TRL's switches take other words too.
	return ok || n.isEmpty() || (name == "fsdp" || name == "include_num_input_tokens_seen") && !endsList(word)
}

func isList(name string) bool {
	keys := allKeys()
	if i := indexOf(keys, name); i >= 0 {
		_, ownShape := keys[i].field.(selfCoded)
		return ownShape || keys[i].value().Kind() == reflect.Slice
	}
	f, ok := foreignKey(name)
	return ok && !slices.Contains(strings.Fields(f.switches), name)
}

// endsList reports whether a word is the config or an override, and so no item of a list.
func endsList(word string) bool {
	return overridePattern.MatchString(word) || slices.Contains(recipeNames(), word) ||
		slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(word))
}

var overridePattern = regexp.MustCompile(`^[\w.-]+=`)
