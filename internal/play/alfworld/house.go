package alfworld

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// The house is sized for a very small model trained from scratch: few words, no
// numbers, and four places that the expert always searches in alphabetical order.
const (
	housePrefix     = "house:"
	houseThings     = "apple bowl cup egg mug pan plate potato"
	housePlaces     = "bench desk shelf trunk"
	houseAppliances = "fridge oven sink"
	houseWording    = "you see has at is shut nothing hold clean hot cold lit lamp go open take put wash heat chill light"
)

var (
	//go:embed house/domain.pddl
	houseDomain string
	//go:embed house/grammar.twl2
	houseGrammar string
)

// HouseName returns the name under which a [Loader] generates the house for a seed.
func HouseName(seed uint64) string { return housePrefix + strconv.FormatUint(seed, 10) }

// IsHouse reports whether a name is of generated houses, house:7 or house:0-99, rather than a path.
func IsHouse(name string) bool { return strings.HasPrefix(name, housePrefix) }

// HouseVocabulary returns, sorted, every word of the house's observations and
// commands. The marks "." and ":" are words of their own; spaces and newlines are not listed.
func HouseVocabulary() []string {
	texts := []string{houseThings, housePlaces, houseAppliances, houseWording, taskLead, refusal}
	for _, k := range taskTypes() {
		texts = append(texts, k.task(housePhrasing, "", "").Sentence)
	}
	words := strings.Fields(strings.NewReplacer(".", " .", ":", " :").Replace(strings.Join(texts, " ")))
	slices.Sort(words)
	return slices.Compact(words)
}

func (l *Loader) loadHouse(name string) (*Game, error) {
	seed, err := strconv.ParseUint(strings.TrimPrefix(name, housePrefix), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%s: a house is named by a whole number, such as %s", name, HouseName(7))
	}
	return l.build(name, drawHouse(seed))
}

// HouseNames spells out house:A-B. Any other name stands for itself.
func HouseNames(name string) ([]string, error) {
	const most = 1_000_000
	from, to, isRange := strings.Cut(strings.TrimPrefix(name, housePrefix), "-")
	if !isRange {
		return []string{name}, nil
	}
	first, errFirst := strconv.ParseUint(from, 10, 64)
	last, errLast := strconv.ParseUint(to, 10, 64)
	if errFirst != nil || errLast != nil || last < first {
		return nil, fmt.Errorf("%s: a range of houses is its first and last seeds, such as house:0-99", name)
	}
	if last-first >= most {
		return nil, fmt.Errorf("%s: a range may hold at most %d houses", name, most)
	}
	names := make([]string, last-first+1)
	for i := range names {
		names[i] = HouseName(first + uint64(i))
	}
	return names, nil
}

// drawHouse furnishes a room with seven of the eight kinds, two of them twice, so
// that most tasks one word away from the drawn one can be carried out too.
func drawHouse(seed uint64) file {
	random := rand.New(rand.NewPCG(seed, 0x686f757365))
	shuffled := func(words string) []string {
		list := strings.Fields(words)
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		return list
	}
	kinds := shuffled(houseThings)[1:]
	const pairs = 2
	types := taskTypes()
	k, subject := types[random.IntN(len(types))], random.IntN(len(kinds))
	if k.name == pairTask {
		subject = random.IntN(pairs)
	}

	var objects, facts strings.Builder
	for _, f := range strings.Fields(housePlaces + " " + houseAppliances) {
		fmt.Fprintf(&objects, "%[1]s-1 - furniture by-%[1]s - spot %[1]s - kind\n", f)
		fmt.Fprintf(&facts, "(receptacleType %[1]s-1 %[1]s) (receptacleAtLocation %[1]s-1 by-%[1]s)\n", f)
	}
	for _, kind := range strings.Fields(houseThings) {
		fmt.Fprintf(&objects, "%s - kind\n", kind)
		for _, place := range strings.Fields(housePlaces) {
			fmt.Fprintf(&facts, "(canContain %s %s)\n", place, kind)
		}
	}
	target := "lamp"
	for i, kind := range kinds {
		places, copies := shuffled(housePlaces), 1
		if i < pairs {
			copies = 2
		}
		for n, place := range places[:copies] {
			id := fmt.Sprintf("%s-%d", kind, n+1)
			fmt.Fprintf(&objects, "%s - thing\n", id)
			fmt.Fprintf(&facts, "(objectType %[1]s %[2]s) (inReceptacle %[1]s %[3]s-1)\n", id, kind, place)
			fmt.Fprintf(&facts, "(pickupable %[1]s) (cleanable %[1]s) (heatable %[1]s) (coolable %[1]s)\n", id)
		}
		if i == subject && k.name != lookTask {
			target = places[copies] // one that does not hold it yet
		}
	}

	const problem = `(define (problem house) (:domain house)
(:objects you - player door - spot lamp-1 - thing lamp - kind
%s)
(:init (atLocation you door) (openable trunk-1)
(objectType lamp-1 lamp) (toggleable lamp-1) (inReceptacle lamp-1 desk-1) (canContain desk lamp)
%s)
(:goal %s))`
	return file{
		Domain:  houseDomain,
		Grammar: strings.Replace(houseGrammar, "SENTENCE", k.task(housePhrasing, kinds[subject], target).Sentence, 1),
		Problem: fmt.Sprintf(problem, &objects, &facts, k.goal(kinds[subject], target)),
	}
}
