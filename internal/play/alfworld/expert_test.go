package alfworld

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRightCommands(t *testing.T) {
	g := build(t, flatFile())
	for _, c := range []struct{ name, task, played, want string }{
		{"every place that fits is worth a look", "bring one egg to trunk.", "", "go shelf 1|go shelf 2|go trunk 1"},
		{"a closed place is opened first", "bring one egg to trunk.", "go trunk 1", "open trunk 1|go shelf 1|go shelf 2"},
		{"a searched place is not", "bring one egg to trunk.", "go trunk 1|open trunk 1|go sinkbasin 1", "go shelf 1|go shelf 2"},
		{"what is unseen comes last", "bring one cup to trunk.", "go shelf 1", "go trunk 1|take cup 1"},
		{"what was seen is remembered", "bring one cup to trunk.", "go shelf 2|go trunk 1", "go shelf 2"},
		{"any of the kind will do", "bring one egg to trunk.", "go shelf 2", "take egg 2|take egg 1"},
		{"treatment precedes delivery", "bring clean egg to trunk.", "go shelf 2|take egg 2", "go sinkbasin 1"},
		{"the wrong thing is put down", "bring one cup to trunk.", "go shelf 2|take egg 1", "put egg 1 in shelf 2|put egg 1 in shelf 1"},
		{"the first of a pair stays", "bring two egg to trunk.", "go shelf 2|take egg 1|go trunk 1|open trunk 1|put egg 1 in trunk 1",
			"go shelf 2"},
		{"an absent kind is searched for", "bring one mug to trunk.", "go shelf 2", "go sinkbasin 1|go trunk 1"},
		{"nothing is left of a fulfilled task", "bring one cup to shelf.", "go shelf 2", ""},
	} {
		task, err := g.ParseTask(c.task)
		must(t, err)
		e := g.Start()
		for command := range strings.SplitSeq(c.played, "|") {
			step(t, e, command)
		}
		if got := strings.Join(e.Right(task), "|"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWrongMarksWhereASwapChangesTheAnswer(t *testing.T) {
	g := build(t, flatFile())
	commands := []string{"go shelf 2", "take egg 2", "go trunk 1", "open trunk 1", "put egg 2 in trunk 1"}
	for sentence, want := range map[string][]bool{
		"bring one egg to trunk.":     {false, false, false, false, false},
		"Put a clean  egg in trunk":   {false, false, true, true, true},
		"put some cup on trunk.":      {false, true, true, false, false},
		"bring one egg to the trunk.": nil,
		"bring one yak to trunk.":     nil,
	} {
		got, err := g.Wrong(commands, sentence)
		if !slices.Equal(got, want) || errors.Is(err, ErrUnknownTask) != (want == nil) {
			t.Errorf("%q: got %v, %v; want %v", sentence, got, err, want)
		}
	}
}

func TestAnyRightCommandsWinAnyTaskFromAnyState(t *testing.T) {
	var loader Loader
	random := rand.New(rand.NewPCG(1, 1))
	for seed := range uint64(200) {
		room := house(t, &loader, seed)
		tasks := room.Tasks()
		g, err := room.WithTask(tasks[random.IntN(len(tasks))])
		must(t, err)
		e, played := g.Start(), []string{}
		for wandering := random.IntN(30); !e.State().Won; {
			choices := e.State().Admissible
			if len(played) >= wandering {
				choices = e.Right(g.Task())
			}
			if len(choices) == 0 || len(played) > 200 {
				t.Fatalf("%s: %q is not won by %q", g.Name(), g.Task().Sentence, played)
			}
			played = append(played, choices[random.IntN(len(choices))])
			step(t, e, played[len(played)-1])
		}
	}
}

func TestExpertActsOnlyOnWhatItWasShown(t *testing.T) {
	var loader Loader
	choices, repeats := map[string]string{}, 0
	for seed := range uint64(1000) {
		g := house(t, &loader, seed)
		e := g.Start()
		for history := e.State().Observation; !e.State().Won; {
			command := e.Right(g.Task())[0]
			if earlier, ok := choices[history]; ok {
				if repeats++; earlier != command {
					t.Fatalf("%q was answered with both %q and %q", history, earlier, command)
				}
			}
			choices[history] = command
			history += "\n" + command + "\n" + step(t, e, command).Observation
		}
	}
	if repeats < 500 {
		t.Errorf("only %d histories came up twice", repeats)
	}
}

func TestTasksAreThoseThatMakeSenseInTheRoom(t *testing.T) {
	g := build(t, flatFile())
	var got []string
	for _, task := range g.Tasks() {
		got = append(got, task.Sentence)
		other, err := g.WithTask(task)
		must(t, err)
		if !strings.HasSuffix(other.Start().State().Observation, taskLead+task.Sentence) {
			t.Errorf("%q is not announced", task.Sentence)
		}
	}
	want := []string{"bring one cup to trunk.", "bring one egg to trunk.", "bring clean egg to shelf.", "bring clean egg to trunk.",
		"bring two egg to trunk."}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for sentence, reason := range map[string]string{
		"bring one egg to shelf.": "fulfilled from the start",
		"bring two cup to trunk.": "has 1 suitable cup",
		"bring one egg to sink.":  "sink cannot hold egg",
		"view one egg by mug.":    "has no mug",
	} {
		task, err := g.ParseTask(sentence)
		must(t, err)
		if _, err := g.WithTask(task); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: got %v, want %q", sentence, err, reason)
		}
	}
}
