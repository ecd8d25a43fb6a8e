package alfworld

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"testing"
)

func Example() {
	ctx := context.Background()
	game, err := new(Loader).Load(ctx, "house:7")
	if err != nil {
		log.Fatal(err)
	}
	e := game.Start()
	fmt.Println(e.State().Observation)
	for !e.State().Won {
		command := e.Right(game.Task())[0]
		state, err := e.Step(ctx, command)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("> %s\n%s\n", command, state.Observation)
	}
	// Output:
	// you see bench desk fridge oven shelf sink trunk
	// Your task is to: bring clean apple to desk.
	// > go bench
	// bench has bowl plate potato
	// > go desk
	// desk has lamp
	// > go shelf
	// shelf has apple cup egg mug plate potato
	// > take apple
	// you hold apple
	// > go sink
	// at sink
	// > wash apple
	// apple is clean
	// > go desk
	// desk has lamp
	// > put apple
	// apple is at desk
}

func TestHouseEpisodesAreShortVariedAndInTheVocabulary(t *testing.T) {
	const games = 600
	var loader Loader
	used, types := map[string]bool{}, map[string]int{}
	steps, length := 0, 0
	for seed := range uint64(games) {
		g := house(t, &loader, seed)
		types[g.Task().Type]++
		e := g.Start()
		if e.State().Won {
			t.Fatalf("%s starts won", g.Name())
		}
		text := []string{e.State().Observation}
		for _, command := range playExpert(t, g.Start(), g.Task(), 20) {
			text = append(text, command, step(t, e, command).Observation)
			steps++
		}
		if !e.State().Won {
			t.Fatalf("%s is not won: %q", g.Name(), text)
		}
		length += len(strings.Fields(strings.Join(text, " ")))
		text = append(text, step(t, e, "dance").Observation)
		for word := range strings.FieldsSeq(strings.NewReplacer(".", " .", ":", " :").Replace(strings.Join(text, " "))) {
			used[word] = true
		}
	}
	t.Logf("%.1f steps and %.1f words an episode, %d words in all", float64(steps)/games, float64(length)/games, len(used))
	if steps < 5*games || steps > 9*games || length > 100*games {
		t.Error("episodes should average 5 to 9 steps, and at most 100 words")
	}
	if got := slices.Sorted(maps.Keys(used)); !slices.Equal(got, HouseVocabulary()) {
		t.Errorf("used   %q\nlisted %q", got, HouseVocabulary())
	}
	for _, k := range taskTypes() {
		if types[k.name] < games/10 {
			t.Errorf("%s was drawn %d times", k.name, types[k.name])
		}
	}
}

func TestWhatIsHeldGivesTheTaskAwayOnlyInAUsualHouse(t *testing.T) {
	var loader Loader
	usual := map[string]string{"hot": "cold ", "cold": "hot ", "clean": "", "one": "clean ", "two": "clean "}
	for seed := range uint64(60) {
		plain := house(t, &loader, seed)
		for _, sort := range []string{"usual:", "unusual:"} {
			g, err := loader.Load(t.Context(), Houses{sort, seed, seed}.String())
			must(t, err)
			e, held := g.Start(), ""
			for _, command := range playExpert(t, g.Start(), g.Task(), 20) {
				if seen := step(t, e, command).Observation; strings.HasPrefix(command, "take") {
					held = seen
				}
			}
			asked := strings.Fields(g.Task().Sentence)[1]
			givenAway := held == "you hold "+usual[asked]+g.Task().Object
			if g.Task() != plain.Task() || !e.State().Won || givenAway != (sort == "usual:") || strings.Contains(held, " "+asked+" ") {
				t.Errorf("%s asks %q, and shows %q", g.Name(), g.Task().Sentence, held)
			}
		}
	}
}

func TestHousesAreNamedBySortAndSeeds(t *testing.T) {
	for _, name := range []string{"house:7", "house:0-99", "house:usual:7", "house:unusual:3-4"} {
		if h, err := ParseHouses(name); err != nil || h.String() != name {
			t.Errorf("%s is read as %v: %v", name, h, err)
		}
	}
	for name, want := range map[string]string{
		"house:": "whole number", "house:odd:7": "whole number", "house:usual:": "whole number", "house:9-3": "first and last",
		"house:usual:1-": "first and last", "house:-1": "first and last", "house:0-1000000": "at most",
	} {
		if _, err := ParseHouses(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMostNearTasksArePossibleInTheSameHouse(t *testing.T) {
	var loader Loader
	var sentences []string
	games := make([]*Game, 400)
	for seed := range games {
		games[seed] = house(t, &loader, uint64(seed))
		sentences = with(sentences, games[seed].Task().Sentence)
	}
	near, possible := 0, 0
	for _, g := range games[:100] {
		own := strings.Fields(g.Task().Sentence)
		for _, sentence := range sentences {
			if changed := slices.DeleteFunc(strings.Fields(sentence),
				func(w string) bool { return slices.Contains(own, w) }); len(changed) != 1 {
				continue
			}
			task, err := g.ParseTask(sentence)
			must(t, err)
			near++
			if _, err := g.WithTask(task); err == nil {
				possible++
			}
		}
	}
	t.Logf("%d of %d", possible, near)
	if possible*3 < near*2 {
		t.Error("fewer than two thirds of the near tasks are possible")
	}
}
