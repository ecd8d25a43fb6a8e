package corpus_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
)

const (
	weighted = "task_perturbation.weight=0.3"
	filtered = "task_perturbation.counterfactual=true"
	coolType = "pick_cool_then_place_in_recep"
)

func TestHousesTrainAsTheirCollectedEpisodesWould(t *testing.T) {
	for format, name := range map[string]string{"conversation": "house:5-260", "stepwise": "house:5-20"} {
		settings := []string{"prompt.format=" + format, weighted, filtered, "holdout.column=task_type", "holdout.values=[" + coolType + "]"}
		played, read := load(t, nil, append(settings, "dataset_name="+name)...), load(t, collected(t, name), settings...)
		if played.Counts() != read.Counts() {
			t.Fatalf("%+v played, %+v read", played.Counts(), read.Counts())
		}
		want := epoch(t, read, 0)
		for i, got := range epoch(t, played, 0) {
			same := func(a, b *data.Sequence) bool { return slices.Equal(a.IDs, b.IDs) && slices.Equal(a.Steps, b.Steps) }
			if !slices.EqualFunc(got.True, want[i].True, same) || !slices.EqualFunc(got.Swapped, want[i].Swapped, same) {
				t.Fatalf("%s: row %d differs", format, got.Row)
			}
		}
	}
}

func TestHousesAreFingerprintedAndLostOnesCounted(t *testing.T) {
	fingerprint := func(name string) string { return load(t, nil, "dataset_name="+name).Fingerprint() }
	if a := fingerprint("house:0-9"); a != fingerprint("house:00-9") || a == fingerprint("house:1-10") {
		t.Error("the fingerprint is not that of the episodes")
	}
	wantNotices(t, load(t, nil, "dataset_name=house:0-19", "env.max_steps=6").Notices(), "does not win within env.max_steps 6")
}

func TestTheFilterKeepsTheStepsThatTheSwapMakesWrong(t *testing.T) {
	rows := collected(t, "house:0-39")
	for _, format := range []string{"conversation", "stepwise"} {
		plain, kept, all := epoch(t, load(t, rows, weighted, "prompt.format="+format), 0), 0, 0
		for i, e := range epoch(t, load(t, rows, weighted, filtered, "prompt.format="+format), 0) {
			var commands []string
			for pair := range slices.Chunk(rows[e.Row]["messages"].([]any), 2) {
				commands = append(commands, pair[1].(object)["content"].(string))
			}
			wrong, err := house(t, e.Row).Wrong(commands, e.Swap)
			check(t, err)
			got := make([]bool, len(commands))
			for _, s := range e.Swapped {
				for _, step := range s.Steps {
					got[step.Index], kept = true, kept+1
				}
			}
			if all += len(got); !slices.Equal(got, wrong) || e.Swap != plain[i].Swap || (e.Swapped != nil) != slices.Contains(wrong, true) {
				t.Errorf("%s, row %d under %q: kept %v, want %v", format, e.Row, e.Swap, got, wrong)
			}
		}
		if kept == 0 || kept == all {
			t.Errorf("kept %d of %d steps", kept, all)
		}
	}
}

func TestADetourKeepsNoHingeAndAParaphraseTrainsPlainly(t *testing.T) {
	rows := collected(t, "house:0-9")
	turns := rows[0]["messages"].([]any)
	rows[0]["messages"] = slices.Insert(turns, 1, any(object{"role": "assistant", "content": "dance"}),
		any(object{"role": "user", "content": "Nothing happens."}))
	first := rows[1]["messages"].([]any)[0].(object)
	first["content"], rows[1]["task"] = strings.Replace(first["content"].(string), rows[1]["task"].(string), "tidy up.", 1), "tidy up."
	c := load(t, rows, weighted, filtered)
	wantNotices(t, c.Notices(), "training plainly on 1 row whose task the expert does not understand")
	for n := range 5 {
		for _, e := range epoch(t, c, n) {
			if e.Swap == "tidy up." || e.Row == 1 && e.Swapped != nil || e.Row == 0 && e.Swapped != nil && e.Swapped[0].Steps[0].Index == 0 {
				t.Errorf("row %d has the hinge under %q", e.Row, e.Swap)
			}
		}
	}
}

func TestTheFilterNeedsEachRowsOwnGame(t *testing.T) {
	t.Setenv("ALFWORLD_DATA", "")
	for want, game := range map[string]any{
		"row 1 (line 2) was not played in house:99": "house:99",
		`row 1 (line 2): column "game" is empty`:    nil,
		"set env.games":                             "nowhere/game.tw-pddl",
		"a house is named by a whole number":        "house:x",
	} {
		rows := collected(t, "house:0-2")
		rows[1]["game"] = game
		if _, err := open(t.Context(), newJob(t, rows, weighted, filtered), tiny(t), contextLength); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := open(t.Context(), newJob(t, numbered(3), weighted, filtered), tiny(t), contextLength)
	if err == nil || !strings.Contains(err.Error(), `no column "game", which task_perturbation.counterfactual needs`) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLoadTwentyThousandHouses(b *testing.B) {
	job, tok := newJob(b, nil, "dataset_name=house:0-19999", "probe.episodes=32", weighted, filtered), tiny(b)
	for b.Loop() {
		_, err := open(b.Context(), job, tok, contextLength)
		check(b, err)
	}
}
