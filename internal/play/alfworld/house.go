package alfworld

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The house is sized for a very small model trained from scratch: few words, no
// numbers, and four places that the expert always searches in alphabetical order.
const (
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
	h, err := ParseHouses(name)
	if err != nil || h.First != h.Last {
		return nil, fmt.Errorf("%s: %s", name, houseNaming)
	}
	return l.build(name, drawHouse(h.Sort, h.First))
}

// drawHouse furnishes a room with seven of the eight kinds, two of them twice, so
// that most tasks one word away from the drawn one can be carried out too. A seed has the same room and task in every sort of house.
func drawHouse(sort string, seed uint64) file {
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
	target, grammar, state := "lamp", houseGrammar, ""
	if sort != "" {
		grammar, state = strings.Replace(grammar, `"you hold #thing#"`, `"you hold #held#"`, 1), startingState(sort, k, seed)
		grammar = strings.Replace(grammar, `"contents":`, heldRule+`"contents":`, 1)
	}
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
			if i == subject && state != "" {
				fmt.Fprintf(&facts, "(%s %s)\n", state, id)
			}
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
		Grammar: strings.Replace(grammar, "SENTENCE", k.task(housePhrasing, kinds[subject], target).Sentence, 1),
		Problem: fmt.Sprintf(problem, &objects, &facts, k.goal(kinds[subject], target)),
	}
}

// heldRule has a house say whether what is picked up is hot, cold or clean.
const heldRule = `"held": [
    {"condition": "ishot(t)", "rhs": "hot #thing#"},
    {"condition": "iscool(t)", "rhs": "cold #thing#"},
    {"condition": "isclean(t)", "rhs": "clean #thing#"},
    {"rhs": "#thing#"}
  ],
  `

// startingState is the predicate that holds of the task's object at the start, if any. In a usual house it gives the task away:
// a cold thing is to be heated, a hot one chilled, and a clean one left as it is. In an unusual house it points to another task.
func startingState(sort string, k taskType, seed uint64) string {
	usual := map[string]string{"ishot": "iscool", "iscool": "ishot", "": "isclean", "isclean": ""}[k.result]
	if sort == usualHouse {
		return usual
	}
	others := slices.DeleteFunc([]string{"", "isclean", "iscool", "ishot"}, func(state string) bool {
		return state == usual || state != "" && state == k.result
	})
	return others[seed%uint64(len(others))]
}
