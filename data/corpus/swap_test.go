package corpus_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data/corpus"
)

// swapsSeen gives, by row, the swaps drawn over many epochs, sorted and joined by "|".
func swapsSeen(t *testing.T, c *corpus.Corpus) map[int]string {
	t.Helper()
	tok, seen := tiny(t), map[int][]string{}
	for n := range 20 {
		for _, e := range epoch(t, c, n) {
			seen[e.Row] = append(seen[e.Row], e.Swap)
			if (e.Swap == "") != (e.Swapped == nil) || e.Swap != "" && !strings.Contains(tok.Decode(e.Swapped[0].IDs), e.Swap) {
				t.Fatalf("row %d: the swapped sequences do not match the swap %q", e.Row, e.Swap)
			}
		}
	}
	joined := map[int]string{}
	for r, swaps := range seen {
		joined[r] = strings.Join(slices.Compact(slices.Sorted(slices.Values(swaps))), "|")
	}
	return joined
}

func TestSwapsComeFromTheNearestTrainingTasks(t *testing.T) {
	rows := []object{
		tasked("heat an egg."), tasked("heat an egg."), tasked("heat an apple."), tasked("wash an egg."),
		tasked("look at the book under a lamp."), tasked("cool an egg.", "kind", "cool"),
	}
	seen := swapsSeen(t, load(t, rows, regularised, "task_perturbation.neighbours=2", "holdout.column=kind", "holdout.values=[cool]"))
	if want := "heat an apple.|wash an egg."; seen[0] != want || seen[1] != want {
		t.Errorf("got %v", seen)
	}
	if seen := swapsSeen(t, load(t, rows)); seen[0] != "" {
		t.Errorf("a plain run draws %q", seen[0])
	}
}

func TestWhichRowsAreSwappedAndWhichAreCounted(t *testing.T) {
	for _, test := range []struct {
		name, settings string
		rows           []object
		want           map[int]string
		notices        []string
	}{
		{"a swap column", "task_perturbation.swap_column=s",
			[]object{tasked("a.", "s", "b."), tasked("a.", "s", []any{"c.", nil, "a.", "d."}), tasked("a.", "s", nil),
				tasked("a.", "s", "a"), tasked("a.", "s", []any{})},
			map[int]string{0: "b.", 1: "c.|d.", 2: "", 3: "", 4: ""}, []string{"3 rows whose swap_column is empty"}},
		{"tasks that mean the same", "task_perturbation.same_column=m",
			[]object{tasked("heat.", "m", 1), tasked("warm.", "m", 1), tasked("cool.", "m", 2)},
			map[int]string{0: "cool.", 1: "cool.", 2: "heat.|warm."}, nil},
		{"a task that means the same as every other", "task_perturbation.same_column=m",
			[]object{tasked("x.", "m", 1), tasked("x.", "m", 2), tasked("y.", "m", 1), tasked("z.", "m", 2)},
			map[int]string{0: "", 1: "", 2: "z.", 3: "y."}, []string{"2 rows with no other task"}},
		{"some rows without a sure task", "", []object{tasked("heat."), tasked("cool."), row("Hello"), row("Hello", "task", "wash."),
			tasked("heat.", "task", "heat.")},
			map[int]string{0: "cool.", 1: "heat.", 2: "", 3: "", 4: "cool."}, []string{"plainly on 2 rows with no task",
				"guessed task of 1 row", "does not occur in the prompt"}},
		{"an allowed guess", "task.allow_guess=true", []object{row("Heat"), row("Cool")}, map[int]string{0: "Cool", 1: "Heat"},
			[]string{"what the user asks for"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := load(t, test.rows, append(strings.Fields(test.settings), regularised)...)
			if diff := cmp.Diff(test.want, swapsSeen(t, c)); diff != "" {
				t.Error(diff)
			}
			wantNotices(t, c.Notices(), test.notices...)
		})
	}
}
