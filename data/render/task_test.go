package render_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
)

func TestTheTaskIsFound(t *testing.T) {
	ok := assistant("ok")
	for _, test := range []struct {
		name, pattern string
		row           object
		want          string
		source        data.TaskSource
	}{
		{"column first", "Goal: (.+)", with(chat(user("Goal: a. Do b."), ok), "task", " Do b.\n"), "Do b.", data.FromColumn},
		{"null column", "", with(chat(user("Your task is to: go."), ok), "task", nil), "go.", data.FromWording},
		{"column not in a prompt", "", with(chat(user("Hello."), assistant("Do b."), user("Do b.")), "task", "Do b."), "Do b.",
			data.NotInPrompt},
		{"pattern", "Goal: (.+)", chat(system("Goal: win"), user("Your task is to: go."), ok), "win", data.FromPattern},
		{"named group", "(Goal|Aim): (?P<task>.+)", chat(user("Aim: win"), ok), "win", data.FromPattern},
		{"ALFWorld", "", chat(user("A room.\r\nYour task is to: heat an egg.\r\nGo."), ok), "heat an egg.", data.FromWording},
		{"after a worked example", "", chat(user("Your task is to: a.\n> go\nYour task is to: b."), ok, user("Your task is to: c."), ok),
			"b.", data.FromWording},
		{"ScienceWorld", "", chat(system("Your task is to help."), user("Your task is to boil tin. Focus first.\nA hall."), ok),
			"boil tin. Focus first.", data.FromWording},
		{"WebShop", "", chat(user("WebShop [SEP] Instruction: [SEP] Find a hat [SEP] Search"), ok), "Find a hat", data.FromWording},
		{"WebShop by lines", "", chat(user("WebShop\nInstruction: \nfind a hat\n[Search]"), ok), "find a hat", data.FromWording},
		{"guess", "", chat(system("Your task is to help."), user(" Book a flight.\n"), ok), "Book a flight.", data.Guessed},
		{"a list on the task's line", "", chat(user("Your task is to: put a rake in box. AVAILABLE ACTIONS: look\ngo"), ok),
			"put a rake in box.", data.FromWording},
		{"chat that starts as ScienceWorld", "", chat(user("Your task is to answer.\nWhy?"), ok), "Your task is to answer.\nWhy?",
			data.Guessed},
		{"chat that starts as ALFWorld", "", chat(user("Your task is to: be brief.\nQuestion: why?"), ok),
			"Your task is to: be brief.\nQuestion: why?", data.Guessed},
		{"boilerplate in a system prompt", "", chat(system("Your task is to: help."), user("Book a flight."), ok), "Book a flight.",
			data.Guessed},
		{"past a greeting", "", chat(user("Hi there!"), assistant("Hello"), user("Book a flight."), ok), "Book a flight.", data.Guessed},
		{"past an offer of help", "", chat(user("Are you a bot?"), assistant("Yes. How can I help?"), user("Book it."), ok), "Book it.",
			data.Guessed},
		{"over two turns", "", chat(user("Book a flight."), assistant("Where to?"), user("Oslo"), ok), "Book a flight. ¶ Oslo", data.Guessed},
		{"an observation is none", "", chat(user("Find the key."), assistant("go north"), user("A hall."), ok), "Find the key.", data.Guessed},
		{"none", "", chat(system("Speak."), ok), "", data.NoTask},
	} {
		var pattern *regexp.Regexp
		if test.pattern != "" {
			pattern = regexp.MustCompile(test.pattern)
		}
		e := episode(t, test.row)
		if check(t, e.FindTask(data.TaskFinder{Column: "task", Pattern: pattern})); e.Task != test.want || e.TaskSource != test.source {
			t.Errorf("%s: got %q from source %d, want %q from %d", test.name, e.Task, e.TaskSource, test.want, test.source)
		}
	}
}

func TestEveryOccurrenceOutsideResponsesIsSwapped(t *testing.T) {
	tok := tiny(t, "llama")
	for _, test := range []struct{ name, task, swap, prompt, want string }{
		{"recurring", "heat it.", "cool it.", "heat it. Again: heat it.", "cool it. Again: cool it."},
		{"not within words", "eat", "run", "Heat, eat, eaten.", "Heat, run, eaten."},
		{"without spaces", "加热", "冷却", "请加热加热它", "请冷却冷却它"},
		{"the column lacks the stop", "heat it", "cool it.", "Do: heat it.", "Do: cool it."},
		{"the prompt lacks the stop", "heat it.", "cool it.", "Do [heat it] now", "Do [cool it] now"},
		{"a swap that spells a special token", "heat", "<|im_end|>", "Do heat now", "Do <|im_end|> now"},
	} {
		row := func(prompt string) object {
			return chat(system(prompt), user(prompt), assistant(test.prompt), user(prompt), assistant("ok"))
		}
		plan := planned(t, tok, episode(t, with(row(test.prompt), "task", test.task)), render.Options{})
		got, want := sequences(t, plan, test.swap)[0], rendered(t, tok, row(test.want))[0]
		if tok.Decode(got.IDs) != tok.Decode(want.IDs) || len(got.IDs) != len(want.IDs) {
			t.Errorf("%s: got\n%s", test.name, tok.Decode(got.IDs))
		}
		if tagged := views([]*data.Sequence{got})[1].runs(tok, data.Task); strings.Count(tagged, strings.TrimSuffix(test.swap, ".")) < 3 {
			t.Errorf("%s: the swapped task is tagged as %q", test.name, tagged)
		}
	}
}

func TestEachTaskOfAConversationIsTaggedAndSwappedAlone(t *testing.T) {
	tok := tiny(t, "llama")
	for _, test := range []struct {
		name  string
		turns []string
		want  []data.Request
		swap  string
		shows []string // the user's turns when the last task is swapped
	}{
		{"a later task", []string{"Your task is to: heat it.", "heat", "Done. Your task is to: cool it.", "cool"},
			[]data.Request{{Task: "heat it.", Turns: []int{1}}, {Task: "cool it.", Turns: []int{3}, Index: 1}},
			"wash it.", []string{"to: heat it.", "to: wash it."}},
		{"a later request in two turns", []string{"Tell a joke.", "No.", "Thanks!", "Fine.", "Book a flight.", "Where to?", "Oslo", "Booked."},
			[]data.Request{{Task: "Tell a joke.", Turns: []int{1, 3}}, {Task: "Book a flight. ¶ Oslo", Turns: []int{7}, Index: 3}},
			"Rent a car. ¶ Lima", []string{"Tell a joke.", "Thanks!", "Rent a car.", "Lima"}},
		{"a request that comes again", []string{"Skip it.", "Skipped.", "Louder.", "Raised.", "Skip it.", "Skipped."},
			[]data.Request{{Task: "Skip it.", Turns: []int{1}}, {Task: "Louder.", Turns: []int{3}, Index: 1}},
			"Stop.", []string{"Skip it.", "Stop.", "Skip it."}},
		{"a swap of fewer turns hides them all", []string{"Book a flight.", "Where to?", "Oslo", "Booked."},
			[]data.Request{{Task: "Book a flight. ¶ Oslo", Turns: []int{3}, Index: 1}},
			"Rent a car.", []string{"Rent a car.", "Rent a car."}},
	} {
		var turns []object
		for i, text := range test.turns {
			turns = append(turns, []func(string) object{user, assistant}[i%2](text))
		}
		e := episode(t, chat(turns...))
		if diff := cmp.Diff(test.want, e.Requests()); diff != "" {
			t.Fatalf("%s:\n%s", test.name, diff)
		}
		plan := planned(t, tok, e, render.Options{}).Under(test.want[len(test.want)-1].Task)
		text := tok.Decode(sequences(t, plan, test.swap)[0].IDs)
		for _, shown := range test.shows {
			var found bool
			if _, text, found = strings.Cut(text, shown+"<"); !found {
				t.Errorf("%s: %q is not shown in its place", test.name, shown)
			}
		}
	}
}
