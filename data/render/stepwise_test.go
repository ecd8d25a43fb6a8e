package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
)

func stepwise(t testing.TB, template string, history int) *render.Stepwise {
	t.Helper()
	s, err := render.NewStepwise(template, history)
	check(t, err)
	return s
}

// prompts is the user turn of each step.
func prompts(t *testing.T, row object, options render.Options, swap string) []string {
	t.Helper()
	tok := tiny(t, "qwen2")
	var texts []string
	for _, v := range views(sequences(t, planned(t, tok, episode(t, row), options), swap)) {
		_, text, _ := strings.Cut(tok.Decode(v.ids), "<|im_start|>user\n")
		text, _, _ = strings.Cut(text, "<|im_end|>")
		texts = append(texts, text)
	}
	return texts
}

func fourSteps() object {
	return with(chat(user(kitchen), assistant("go"), user("An egg."), assistant("<think>\nhm\n</think>\n\ntake"),
		user("You hold it."), assistant("So. Action: walk"), user("An oven."), assistant("Now <action>heat</action>")),
		data.AdmissibleColumn, [][]string{{"go", "look"}, nil, {"walk"}, {"heat", "drop"}})
}

func TestAStepwisePromptShowsTheLastStepsAndLeavesOutWhatIsEmpty(t *testing.T) {
	options := render.Options{Stepwise: stepwise(t, "Do {task} {{task}} {\"a\": 1}\nPast:\n{history}\nNow: {observation}\nAct. Choices: "+
		"{admissible_actions}\nGo!", 2)}
	const head = "Do cool it. {task} {\"a\": 1}\n"
	want := []string{
		head + "Now: You see a desk.\nAct. Choices: go\nlook\nGo!",
		head + "Past:\nYou see a desk.\n> go\nNow: An egg.\nAct.\nGo!",
		head + "Past:\nYou see a desk.\n> go\nAn egg.\n> take\nNow: You hold it.\nAct. Choices: walk\nGo!",
		head + "Past:\nAn egg.\n> take\nYou hold it.\n> walk\nNow: An oven.\nAct. Choices: heat\ndrop\nGo!",
	}
	if diff := cmp.Diff(want, prompts(t, fourSteps(), options, "cool it.")); diff != "" {
		t.Error(diff)
	}
}

func TestAStepwiseResponseHasItsActionMarked(t *testing.T) {
	tok := tiny(t, "qwen2")
	s := sequences(t, planned(t, tok, episode(t, fourSteps()), render.Options{Stepwise: stepwise(t, "", 2)}), "")
	want := []string{"<action>go</action>", "<think>\nhm\n</think>\n\n<action>take</action>", "So. Action: walk",
		"Now <action>heat</action>"}
	for i, v := range views(s) {
		if got := v.text(tok, v.Trained); got != want[i]+"<|im_end|>" || v.Index != i || len(s) != len(want) {
			t.Errorf("step %d of %d sequences is %q", v.Index, len(s), got)
		}
	}
}

func TestStepwiseRegionsAreExact(t *testing.T) {
	row := with(chat(system("Be brief."), user(kitchen), assistant("go"), user("An egg.\nA <think> sign."), assistant("take")),
		data.AdmissibleColumn, [][]string{{"go"}, {"take", "look"}})
	for _, name := range []string{"llama", "llama3", "qwen2", "qwen3"} {
		tok := tiny(t, name)
		const template = "Task:\n{task}\nPast:\n{history}\nNow:\n{observation}\nOr:\n{admissible_actions}\nUse <think>"
		options := render.Options{Stepwise: stepwise(t, template, 2)}
		steps := views(sequences(t, planned(t, tok, episode(t, row), options), ""))
		var got []string
		for region := range data.Other {
			got = append(got, steps[1].runs(tok, region))
		}
		want := []string{eggTask, "take\nlook", "Be brief.|Task:|Past:|Now:|Or:|Use <think>", "An egg.\nA <think> sign.",
			"You see a desk.\n> go"}
		if diff := cmp.Diff(want, got); diff != "" || steps[0].runs(tok, data.Observation) != "You see a desk." {
			t.Errorf("%s: the first observation is %q\n%s", name, steps[0].runs(tok, data.Observation), diff)
		}
	}
}

func TestStepwiseShowsTheTaskOnce(t *testing.T) {
	options := render.Options{Stepwise: stepwise(t, "{task}|{observation}", 0)}
	for observation, want := range map[string]string{
		"a desk Your task is to: buy tea.":              "a desk",
		"Your task is to buy tea.\nA desk.":             "A desk.",
		"A desk. Goal: buy tea\nA door.":                "A desk.\nA door.",
		"Shop [SEP] Instruction: [SEP] buy tea [SEP] x": "Shop [SEP] [SEP] x",
		"A desk.\nbuy tea\nA door.":                     "A desk.\nA door.",
		"buy tea":                                       "",
		"A {history} desk.":                             "A {history} desk.",
		"People buy tea here.":                          "People sell it here.",
	} {
		if got := prompts(t, with(chat(user(observation), assistant("go")), "task", "buy tea"), options,
			"sell it"); got[0] != "sell it|"+want {
			t.Errorf("%q became %q", observation, got)
		}
	}
}

func TestStepwiseGivesUpHistoryBeforeItShortens(t *testing.T) {
	long := strings.Repeat("a pan and ", 100)
	row := chat(user(kitchen), assistant("go"), user(long), assistant("look"), user("An egg."), assistant("take"), user("Done."),
		assistant(long))
	options := render.Options{Stepwise: stepwise(t, "{task}|{history}|{observation}", 2), MaxLength: 100}
	got, plan := prompts(t, row, options, ""), planned(t, tiny(t, "qwen2"), episode(t, row), options)
	if len(got) != 3 || !strings.HasPrefix(got[1], eggTask+"||a pan") || got[2] != eggTask+"||An egg." || plan.Dropped != 1 ||
		plan.Shortened != 1 || plan.Abridged != 2 || plan.Windows != 1 {
		t.Errorf("got %q, %+v", got, plan)
	}
	if slices.ContainsFunc(sequences(t, plan, ""), func(s *data.Sequence) bool { return len(s.IDs) > 100 }) {
		t.Error("a sequence is too long")
	}
}

func TestBadTemplatesAreExplained(t *testing.T) {
	for template, want := range map[string]string{
		"{task} {observation} {step}": "no placeholder {step}",
		"{{task}} {observation}":      "has no {task}",
		"{task}":                      "has no {observation}",
	} {
		_, err := render.NewStepwise(template, 2)
		wantError(t, err, want)
	}
}
