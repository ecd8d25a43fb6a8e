//go:build integration

package corpus_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data/perturb"
)

func TestANewVerbIsTriedAtEachApplianceUntilOneWorks(t *testing.T) {
	const shared = "../../../shared/data/alfworld/"
	job := newJob(t, nil, "dataset_name="+shared+"expert_valid_unseen.parquet", "env.games="+shared+"valid_unseen.games.tar.xz",
		"augmentation.new_verb=1", weighted, "holdout.column=task_type", "holdout.values=["+coolType+", pick_two_obj_and_place]")
	tok := tiny(t)
	c, err := open(t.Context(), job, tok, 1<<14)
	check(t, err)
	treatment := regexp.MustCompile(`assistant\n(\w+) (\w+ \d+) with (\w+ 1)<[^\n]*\n[^\n]*\n([^<]*)<`)
	order, worked := []string{"fridge 1", "microwave 1", "sinkbasin 1"}, map[string]int{} // the least used first
	var inVain, passedBy int
	for _, e := range epoch(t, c, 0) {
		text := tok.Decode(e.True[0].IDs)
		var commands []string
		for _, turn := range assistantTurn.FindAllStringSubmatch(text, -1) {
			commands = append(commands, turn[1])
		}
		if perturb.Names(e.Task+" "+strings.Join(commands, " "), "cool", "two") {
			t.Errorf("row %d is trained on what is held out:\n%s", e.Row, text)
		}
		if e.Changes == nil {
			continue
		}
		tries := treatment.FindAllStringSubmatch(text, -1)
		if len(tries) == 0 || e.Swap != "" || len(e.True[0].Steps) != len(commands) ||
			!strings.HasPrefix(commands[len(commands)-1], "put "+tries[0][2]) {
			t.Fatalf("row %d trains %d steps, with the swap %q, of:\n%s", e.Row, len(e.True[0].Steps), e.Swap, text)
		}
		before := -1
		for i, try := range tries {
			verb, object, appliance, answer := try[1], try[2], try[3], try[4]
			want := "Nothing happens."
			if i == len(tries)-1 {
				want = "You " + verb + " the " + object + " using the " + appliance + "."
				worked[appliance]++
			} else {
				inVain++
			}
			at := slices.Index(order, appliance)
			if answer != want || at <= before || !perturb.Names(e.Task, verb) || perturb.Names(e.Task, "hot", "heat", "clean") {
				t.Errorf("row %d, try %d:\n%s", e.Row, i, text)
			}
			if at > before+1 && slices.Contains(commands, "go to "+order[at-1]) {
				passedBy++
			}
			before = at
		}
	}
	if len(worked) != len(order) || slices.Min(slices.Collect(maps.Values(worked))) < 5 || inVain < 5 || passedBy < 3 {
		t.Errorf("the verb worked at %v, was tried in vain %d times, and not tried %d times", worked, inVain, passedBy)
	}
}
