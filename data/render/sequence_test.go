package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
)

func TestBackCountsResponsesWhateverTheTurnsAre(t *testing.T) {
	tok, task, ok := tiny(t, "qwen2"), user("Your task is to: go."), assistant("ok")
	const call = "<tool_call>\n{\"name\": \"run\", \"arguments\": {}}\n</tool_call>"
	tool := func(text string) object { return object{"role": "tool", "content": text} }
	untrained := func(text string) object { return with(assistant(text), "loss", false) }
	for _, test := range []struct {
		name    string
		row     object
		options render.Options
		want    string // the last step's history, each run after how far back it lies
	}{
		{"tools", chat(task, toolCall("run", object{}), tool("a"), tool("b"), assistant("c"), user("d"), ok), render.Options{},
			"2 Your task is to:|2 " + call + "|1 a|1 b|1 c|"},
		{"responses in a row", chat(task, assistant("a"), assistant("c"), user("b"), ok), render.Options{},
			"2 Your task is to:|2 a|1 c|"},
		{"untrained responses", chat(untrained("hi"), task, untrained("a"), user("b"), untrained("c"), user("d"), ok), render.Options{},
			"3 hi|2 Your task is to:|2 a|1 b|1 c|"},
		{"a history shown twice", chat(user("a\nYour task is to: go."), assistant("b"), user("> c"), assistant("d"), user("e"), ok),
			render.Options{Stepwise: stepwise(t, "{history}\n{task}\n{observation}\nAgain:\n{history}", 2)},
			"2 a\n> b|1 > c\n> d|2 a\n> b|1 > c\n> d|"},
	} {
		all := sequences(t, planned(t, tok, episode(t, test.row), test.options), "")
		s := all[len(all)-1]
		last := s.Steps[len(s.Steps)-1]
		s = s.Only(func(step data.Step) bool { return step == last })
		back, regions, got := s.Back(0), s.Regions(0), ""
		for start, end := 0, 0; start < len(back); start = end {
			for ; end < len(back) && back[end] == back[start]; end++ {
				if (back[end] > 0) != (regions[end] == data.History) {
					t.Errorf("%s: token %d is %s, and %d steps back", test.name, end, regions[end], back[end])
				}
			}
			if back[start] > 0 {
				got += fmt.Sprintf("%d %s|", back[start], strings.TrimSpace(tok.Decode(s.IDs[start:end])))
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
