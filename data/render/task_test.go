package render_test

import (
	"regexp"
	"strings"
	"testing"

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
		{"column not in a prompt", "", with(chat(user("Hello."), assistant("Do b."), user("Do b.")), "task", "Do b."), "Do b.", data.NotInPrompt},
		{"pattern", "Goal: (.+)", chat(system("Goal: win"), user("Your task is to: go."), ok), "win", data.FromPattern},
		{"named group", "(Goal|Aim): (?P<task>.+)", chat(user("Aim: win"), ok), "win", data.FromPattern},
		{"ALFWorld", "", chat(user("A room.\r\nYour task is to: heat an egg.\r\nGo."), ok), "heat an egg.", data.FromWording},
		{"after a worked example", "", chat(user("Your task is to: a.\n> go\nYour task is to: b."), ok, user("Your task is to: c."), ok), "b.", data.FromWording},
		{"ScienceWorld", "", chat(system("Your task is to help."), user("Your task is to boil tin. Focus first.\nA hall."), ok), "boil tin. Focus first.", data.FromWording},
		{"WebShop", "", chat(user("WebShop [SEP] Instruction: [SEP] Find a hat [SEP] Search"), ok), "Find a hat", data.FromWording},
		{"WebShop by lines", "", chat(user("WebShop\nInstruction: \nfind a hat\n[Search]"), ok), "find a hat", data.FromWording},
		{"guess", "", chat(system("Your task is to help."), user(" Book a flight.\n"), ok), "Book a flight.", data.Guessed},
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
