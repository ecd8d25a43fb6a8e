package corpus_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/testkit/golden"
)

func heldOutHouses(settings ...string) []string {
	return append([]string{"dataset_name=house:0-59", "holdout.column=task_type", "holdout.values=[" + coolType +
		", pick_two_obj_and_place]"}, settings...)
}

var assistantTurn = regexp.MustCompile(`assistant\n([^<]*)<`)

func TestARelabelledEpisodeWinsItsNewTaskAndTrainsOnlyTheExpertsPart(t *testing.T) {
	tok, examples, relabelled, late := tiny(t), epoch(t, load(t, nil, heldOutHouses("augmentation.relabel=1")...), 0), 0, 0
	for i, e := range examples {
		if !slices.Contains(e.Changes, "relabelled") {
			continue
		}
		relabelled++
		g, s, original := house(t, e.Row), e.True[0], examples[i-1]
		task, err := g.ParseTask(e.Task)
		check(t, err)
		g, err = g.WithTask(task)
		check(t, err)
		text, play := tok.Decode(s.IDs), g.Start()
		var commands []string
		for _, turn := range assistantTurn.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(text, play.State().Observation) {
				t.Fatalf("row %d lacks %q:\n%s", e.Row, play.State().Observation, text)
			}
			_, err := play.Step(t.Context(), turn[1])
			check(t, err)
			commands = append(commands, turn[1])
		}
		cut := s.Steps[0].Index
		if !play.State().Won || e.Task == original.Task || len(s.Steps) != len(commands)-cut {
			t.Errorf("row %d, once %q, trains %d steps from %d of:\n%s", e.Row, original.Task, len(s.Steps), cut, text)
		}
		was := assistantTurn.FindAllStringSubmatch(tok.Decode(original.True[0].IDs), -1)
		for step := range cut + 1 {
			if (commands[step] == was[step][1]) != (step < cut) {
				t.Errorf("row %d is cut at %d, and step %d goes from %q to %q", e.Row, cut, step, was[step][1], commands[step])
			}
		}
		late += min(cut, 1)
	}
	if relabelled < len(examples)/3 || late == 0 {
		t.Errorf("%d of %d examples are relabelled, %d of them after the first step", relabelled, len(examples), late)
	}
}

func TestAChainedEpisodeWinsBothTasksAndTrainsEveryStep(t *testing.T) {
	tok, chained := tiny(t), 0
	for _, e := range epoch(t, load(t, nil, heldOutHouses("augmentation.chain=1", weighted)...), 0) {
		first, second, both := strings.Cut(e.Task, ", then ")
		if !both {
			continue
		}
		chained++
		g, text := house(t, e.Row), tok.Decode(e.True[0].IDs)
		task, err := g.ParseTask(second)
		check(t, err)
		other, err := g.WithTask(task)
		check(t, err)
		commands, wins := assistantTurn.FindAllStringSubmatch(text, -1), 0
		a, b := g.Start(), other.Start()
		for i, command := range commands {
			if i > 0 && !strings.Contains(text, b.State().Observation+"<|im_end|>\n<|im_start|>"+command[0]) {
				t.Fatalf("row %d lacks %q before step %d:\n%s", e.Row, b.State().Observation, i, text)
			}
			if golden.Must(b.Step(t.Context(), command[1])); golden.Must(a.Step(t.Context(), command[1])).Won {
				wins++
			}
		}
		if first+"." != g.Task().Sentence || task.Object == g.Task().Object || perturb.Names(second, "cold", "two") ||
			wins == 0 || !b.State().Won || len(e.True[0].Steps) != len(commands) || e.Swap != "" {
			t.Errorf("row %d trains %d steps, with the swap %q, of:\n%s", e.Row, len(e.True[0].Steps), e.Swap, text)
		}
	}
	if chained < 30 {
		t.Errorf("%d rows have a second task", chained)
	}
}

func TestAugmentedBatchesRepeatAndShowNothingHeldOut(t *testing.T) {
	tok := tiny(t)
	for _, format := range []string{"conversation", "stepwise"} {
		settings := heldOutHouses("prompt.format="+format, "augmentation={relabel: 0.5, rename: 0.5, paraphrase: 0.5}", "coin_weight=1",
			weighted, filtered, "task_perturbation.swap=random")
		texts := func(examples []corpus.Example) (all []string) {
			for _, e := range examples {
				for _, s := range slices.Concat(e.True, e.Swapped, e.Pair) {
					all = append(all, tok.Decode(s.IDs))
				}
			}
			return all
		}
		c := load(t, nil, settings...)
		first, second := epoch(t, c, 0), epoch(t, c, 1)
		if !slices.Equal(texts(second), texts(epoch(t, load(t, nil, settings...), 1))) {
			t.Errorf("%s: the second epoch depends on the first having been drawn", format)
		}
		changes := map[string]int{}
		for _, e := range slices.Concat(first, second) {
			said := e.Task + "\n" + e.Swap + "\n" + e.Paraphrase
			for _, s := range e.True {
				for _, step := range s.Steps {
					said += "\n" + tok.Decode(s.IDs[step.Trained.Start:step.Trained.End])
				}
			}
			if perturb.Names(said, "cold", "cool", "chill", "two") {
				t.Errorf("%s: row %d is trained on:\n%s", format, e.Row, said)
			}
			for _, change := range e.Changes {
				changes[change]++
			}
		}
		if rows := 2 * c.Counts().Training; changes["relabelled"] < rows/4 || changes["relabelled"] > rows*3/4 || changes["renamed"] == 0 ||
			changes["paraphrased"] == 0 {
			t.Errorf("%s: of %d rows, %v", format, rows, changes)
		}
	}
}

func TestARenamedVerbAndObjectCanBeCopiedFromTheTask(t *testing.T) {
	turns := []string{"A microwave 1, a fridge 1.\nYour task is to: put a hot egg in shelf.", "take egg 1", "Egg taken.",
		"heat egg 1 with microwave 1"}
	var messages []object
	for i, text := range turns {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	c := load(t, []object{{"messages": messages}}, "augmentation.rename=1")
	seen := map[string]bool{}
	for n := range 4 {
		e := epoch(t, c, n)[0]
		text, words := tiny(t).Decode(e.True[0].IDs), strings.Fields(e.Task)
		action := regexp.MustCompile(words[2] + " " + words[3] + ` 1 with (\w+) 1`).FindStringSubmatch(text)
		if action == nil || !strings.Contains(text, "A "+action[1]+" 1, a ") || perturb.Names(text, "egg", "hot", "heat", "microwave",
			"fridge") || words[5] != "shelf." {
			t.Errorf("renamed to:\n%s", text)
		}
		seen[e.Task] = true
	}
	if len(seen) < 2 {
		t.Error("every epoch has the same names")
	}
}

func TestNoNewNameIsAWordOfAHeldOutTask(t *testing.T) {
	rows := []object{{"messages": []object{{"role": "user", "content": "Your task is to: get the egg."},
		{"role": "assistant", "content": "take egg"}}, "level": 0}}
	drawn := epoch(t, load(t, rows, "augmentation.rename=1"), 0)[0].Task
	rows = append(rows, tasked(drawn, "level", 1))
	c := load(t, rows, "augmentation.rename=1", "holdout={column: level, values: [1]}")
	for n := range 400 {
		if task := epoch(t, c, n)[0].Task; task == drawn || task == "get the egg." {
			t.Fatalf("epoch %d trains on %q", n, task)
		}
	}
}

func TestAParaphraseIsRenamedOnlyIfItStillNamesTheObject(t *testing.T) {
	rows := []object{{"messages": []object{{"role": "user", "content": "Your task is to: get the cd."},
		{"role": "assistant", "content": "take cd"}}}}
	for wording, want := range map[string][]string{"fetch a cd": {"paraphrased", "renamed"}, "fetch a disc": {"paraphrased"}} {
		table := write(t, []object{{"task": "get the cd.", "paraphrases": wording}})
		if e := epoch(t, load(t, rows, "augmentation={paraphrase: 1, rename: 1}", "augmentation.paraphrase_table="+table),
			0)[0]; !slices.Equal(e.Changes, want) {
			t.Errorf("%q becomes %q, by %v", wording, e.Task, e.Changes)
		}
	}
}

func TestSwapsOfEachStrength(t *testing.T) {
	rows := append(numbered(3), tasked("open every window in the hall."))
	for how, want := range map[string]int{"nearest": 1, "random": 3, "removed": 1} {
		c, swaps := load(t, rows, weighted, "task_perturbation.neighbours=1", "task_perturbation.swap="+how), map[string]bool{}
		for n := range 40 {
			examples := epoch(t, c, n)
			e := examples[slices.Index(rowsOf(examples), 0)]
			if text := tiny(t).Decode(e.Swapped[0].IDs); strings.Contains(text, e.Task) ||
				!strings.Contains(text, "Your task is to: "+strings.TrimSpace(e.Swap)+"<") {
				t.Fatalf("%s: %q becomes %q", how, e.Task, text)
			}
			swaps[e.Swap] = true
		}
		if len(swaps) != want || swaps[data.Removal] != (how == "removed") {
			t.Errorf("%s draws %v", how, swaps)
		}
	}
}

func TestAnArmThatWouldDoNothingIsRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"augmentation.paraphrase=1": "has a paraphrase", "coin_weight=1": "has a paraphrase",
		"augmentation.rename=1": "nothing to rename", "augmentation.relabel=1": strconv.Quote("game"), "augmentation.new_verb=1": strconv.Quote("game"),
	} {
		if _, err := open(t.Context(), newJob(t, numbered(3), setting), tiny(t), contextLength); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
	_, err := open(t.Context(), newJob(t, nil, heldOutHouses("augmentation.new_verb=1")...), tiny(t), contextLength)
	if err == nil || !strings.Contains(err.Error(), "needs ALFWorld's episodes") {
		t.Errorf("a new verb in the house: got %v", err)
	}
}
