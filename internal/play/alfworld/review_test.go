package alfworld

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestStagesAndMisreadings(t *testing.T) {
	room := build(t, flatFile())
	const (
		one, clean, two = "bring one egg to trunk.", "bring clean egg to trunk.", "bring two egg to trunk."
		toTrunk         = "|go trunk 1|open trunk 1|put "
	)
	for _, c := range []struct{ task, played, reached, missed, misread string }{
		{one, "go trunk 1|dance", "", "found placed took", ""},
		{one, "go shelf 1", "", "found placed took", ""}, // the eggs are within reach, but on the shelf beside it
		{one, "go shelf 2", "found", "placed took", ""},
		{one, "go shelf 2|take egg 1|put egg 1 in shelf 2", "found took", "placed", ""},
		{one, "go shelf 2|take cup 1", "found", "placed took", "wrong_object"},
		{one, "go shelf 2|take cup 1|put cup 1 in shelf 2|take egg 1", "found took", "placed", ""},
		{one, "go shelf 2|take cup 1" + toTrunk + "cup 1 in trunk 1", "found", "placed took", "other_task bring one cup to trunk."},
		{one, "go shelf 2|take egg 2|go sinkbasin 1|wash egg 2", "found took", "placed", "wrong_verb"},
		{clean, "go shelf 2|take egg 2|go sinkbasin 1|wash egg 2", "changed found took", "placed", ""},
		{clean, "go shelf 2|take egg 2" + toTrunk + "egg 2 in trunk 1", "found took", "changed placed", "other_task " + one},
		{clean, "go shelf 2|take egg 2|go sinkbasin 1|wash egg 2|go shelf 1|put egg 2 in shelf 1", "changed found took", "placed",
			"other_task bring clean egg to shelf."},
		{two, "go shelf 2|take egg 2" + toTrunk + "egg 2 in trunk 1|take egg 2|put egg 2 in trunk 1", "found placed took",
			"placed_second", ""},
	} {
		task, err := room.ParseTask(c.task)
		must(t, err)
		g, err := room.WithTask(task)
		must(t, err)
		stages, err := g.Stages(strings.Split(c.played, "|"))
		must(t, err)
		kind, solved, err := g.Misreading(strings.Split(c.played, "|"))
		must(t, err)
		names := map[bool][]string{}
		for _, name := range slices.Sorted(maps.Keys(stages)) {
			names[stages[name]] = append(names[stages[name]], name)
		}
		got := []string{strings.Join(names[true], " "), strings.Join(names[false], " "), strings.TrimSpace(kind + " " + solved)}
		if want := []string{c.reached, c.missed, c.misread}; !slices.Equal(got, want) {
			t.Errorf("%s %s: got %q, want %q", c.task, c.played, got, want)
		}
	}
}

func TestTheExpertReachesStagesOneByOneAndTheLastByWinning(t *testing.T) {
	var loader Loader
	for seed := range uint64(60) {
		g := house(t, &loader, seed)
		commands, before := playExpert(t, g.Start(), g.Task(), 30), 0
		for n := range len(commands) + 1 {
			stages, err := g.Stages(commands[:n])
			must(t, err)
			all := len(stages)
			maps.DeleteFunc(stages, func(_ string, reached bool) bool { return !reached })
			if now := len(stages); now < before || now > before+1 || (now == all) != (n == len(commands)) {
				t.Fatalf("%s: %q reach %v", g.Task().Sentence, commands[:n], stages)
			}
			before = len(stages)
		}
	}
}
