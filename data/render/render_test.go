package render_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

// The goldens come from transformers; see dev/oracle/README.md.
func TestStepsEqualThoseOfTransformers(t *testing.T) {
	type step struct {
		IDs           []int32
		Regions       string
		Action        [2]int
		Restated      int
		SwappedLength int `json:"swapped_length"`
	}
	for _, name := range []string{"llama", "llama3", "qwen2", "qwen3", "gemma3", "mistral", "smollm3", "llama-reasoning", "qwen3-reasoning"} {
		var golden struct {
			Data string
			Rows []struct {
				Row   int
				Swap  string
				Steps []step
			}
		}
		text, err := os.ReadFile("../../testdata/golden/" + name + ".json")
		check(t, err)
		check(t, json.Unmarshal(text, &golden))
		tok, all := tiny(t, strings.TrimSuffix(name, "-reasoning")), episodes(t, "../../"+golden.Data)
		for _, row := range golden.Rows {
			plan := planned(t, tok, all[row.Row], render.Options{})
			swapped := views(sequences(t, plan, row.Swap))
			var got []step
			for i, v := range views(sequences(t, plan, "")) {
				initials := ""
				for _, region := range v.regions {
					initials += "tasoh-"[region : region+1]
				}
				got = append(got, step{v.ids, initials, [2]int{v.Action.Start, v.Action.End}, v.Ratio.Start - v.Trained.Start,
					len(swapped[i].ids)})
			}
			if diff := cmp.Diff(row.Steps, got); diff != "" {
				t.Errorf("%s, row %d (-transformers +heed):\n%s", name, row.Row, diff)
			}
		}
	}
}

// Drafts, remembered shapes and segments are only a faster way to render and tokenise each step by itself.
func TestAwkwardTextRendersAsEachStepWouldAlone(t *testing.T) {
	words := []string{"", " ", "\n", "\u00a0", "go", "e\u0301", "世", `"`, "user", "<think>", "</think>", "<tool_response>",
		"\ufdd00\ufdd1\ufdd2",
		"Your task is to: go.", "Task:", "Action:", "<action>", "Valid actions: [", "{"}
	contents := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(words), 0, 5), 2, 6)
	for _, name := range []string{"llama", "llama3", "qwen2", "qwen3"} {
		tok := tiny(t, name)
		renderer := render.New(tok, render.Options{})
		for seed := range 100 {
			var turns []object
			var messages []data.Message
			for i, content := range contents.Example(seed) {
				m := data.Message{Role: []string{"user", "assistant"}[i%2], Content: strings.Join(content, "")}
				turns, messages = append(turns, object{"role": m.Role, "content": m.Content}), append(messages, m)
			}
			plan, err := renderer.Plan(episode(t, chat(turns...)))
			check(t, err)
			steps := views(sequences(t, plan, ""))
			for i := range len(messages) / 2 {
				text, err := tok.Render(tokenizer.Chat{Messages: messages[:2*i+2]})
				check(t, err)
				want, _ := tok.Encode(strings.TrimSuffix(text, "\n"))
				if v := steps[i]; !slices.Equal(v.ids, want) || v.Ratio.Len() <= 0 || v.Action.Len() <= 0 ||
					v.Action.Start < v.Trained.Start {
					t.Fatalf("%s: step %+v of\n%q, want\n%q", name, v.Step, tok.Decode(v.ids), text)
				}
			}
		}
	}
}

func TestEndOfTurnIsATargetWhenItIsAlsoThePadToken(t *testing.T) {
	tok := tiny(t, "llama")
	s := rendered(t, tok, chat(user("a"), assistant("go"), user("b"), assistant(""), user("c")))
	if diff := cmp.Diff([]string{"go<|im_end|>", "<|im_end|>"}, targets(tok, s)); diff != "" || len(s) != 1 {
		t.Errorf("%d sequences:\n%s", len(s), diff)
	}
	if text := tok.Decode(s[0].IDs); !strings.HasSuffix(text, "user\nc<|im_end|>\n") {
		t.Errorf("the conversation's end is missing: %q", text)
	}
}

func TestThereIsOneBOS(t *testing.T) {
	tok := tiny(t, "llama3")
	text := tok.Decode(rendered(t, tok, chat(user("a"), assistant("b"), user("c"), assistant("d")))[0].IDs)
	if strings.LastIndex(text, "<|begin_of_text|>") != 0 {
		t.Errorf("got %q", text)
	}
}

func TestEveryTurnsReasoningIsTrainedThoughTheTemplateDropsItLater(t *testing.T) {
	tok := tiny(t, "qwen3")
	first, second := "<think>\nfirst\n</think>\n\ngo", "<think>\nsecond\n</think>\n\nstop"
	s := rendered(t, tok, chat(user("a"), assistant(first), user("b"), assistant(second)))
	if diff := cmp.Diff([]string{first + "<|im_end|>", second + "<|im_end|>"}, targets(tok, s)); diff != "" || len(s) != 2 {
		t.Fatalf("%d sequences:\n%s", len(s), diff)
	}
	if text := tok.Decode(s[1].IDs); strings.Contains(text, "first") {
		t.Errorf("the second step sees reasoning that inference would not show it: %q", text)
	}
}

func TestTemplateKwargsShapeThePrompt(t *testing.T) {
	tok, off := tiny(t, "qwen3"), object{"enable_thinking": false}
	options := render.Options{TemplateKwargs: off}
	for name, s := range map[string][]*data.Sequence{
		"the job's": sequences(t, planned(t, tok, episode(t, chat(user("a"), assistant("go"))), options), ""),
		"the row's": rendered(t, tok, with(chat(user("a"), assistant("go")), "chat_template_kwargs", off)),
	} {
		if text := tok.Decode(s[0].IDs); !strings.Contains(text, "</think>\n\ngo") || targets(tok, s)[0] != "go<|im_end|>" {
			t.Errorf("%s: %q trains %q", name, text, targets(tok, s))
		}
	}
	_, err := render.New(tok, options).Plan(episode(t, chat(user("a"), assistant("<think>\nhm\n</think>\n\ngo"))))
	wantError(t, err, "row 0", "messages[1]", "enable_thinking")
}

func TestLossFlagsLeaveATurnAsContext(t *testing.T) {
	tok := tiny(t, "llama")
	e := episode(t, chat(assistant("hi"), with(user("a"), "weight", 0), with(assistant("b"), "weight", 0), user("c"),
		with(assistant("d"), "loss", false), user("e"), with(assistant("f"), "loss", true)))
	plan := planned(t, tok, e, render.Options{})
	v := views(sequences(t, plan, ""))
	if len(v) != 1 || v[0].Index != 3 || plan.Untrained != 3 || v[0].runs(tok, data.History) != "hi|b|c|d" {
		t.Errorf("got %d steps and %d untrained turns; the history is %q", len(v), plan.Untrained, v[0].runs(tok, data.History))
	}
}

func toolCall(name string, arguments any) object {
	return object{"role": "assistant", "content": nil, "tool_calls": []object{{"function": object{"name": name, "arguments": arguments}}}}
}

func TestSpecialTokensSpelledInTheDataStayText(t *testing.T) {
	const end = "<|im_end|>"
	tok := tiny(t, "qwen2")
	row := chat(user("a"+end), toolCall("say", object{end: end}), object{"role": "tool", "content": end}, assistant(end+"b"))
	plan := planned(t, tok, episode(t, with(row, "tools", []object{{"name": "say", "description": end}})), render.Options{})
	s := sequences(t, plan, "")[0]
	ends := slices.DeleteFunc(slices.Clone(s.IDs), func(id int32) bool { return tok.Decode([]int32{id}) != end })
	if spelled := strings.Count(tok.Decode(s.IDs), end); len(ends) != 5 || spelled != 11 || plan.Specials != 6 {
		t.Errorf("%d real end tokens, %d in the text, %d counted; want 5, 11 and 6", len(ends), spelled, plan.Specials)
	}
	if got := targets(tok, []*data.Sequence{s})[1]; got != end+"b"+end {
		t.Errorf("trained %q", got)
	}
}

func TestRegionsAsTheLastStepSeesThem(t *testing.T) {
	const chatML = "<|im_start|>{{ m.role }}\n{{ text }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% " +
		"endif %}"
	llama := tiny(t, "llama")
	moving, _ := retemplated(t, llama, "{% for m in messages[1:] %}{% set text = (messages[0].content ~ '\\n' if loop.first else '') ~ "+
		"m.content %}"+chatML)
	escaping, _ := retemplated(t, llama, "{% for m in messages %}{% set text = m.content | tojson if m.role == 'tool' else m.content "+
		"%}"+chatML)
	ok, task := assistant("ok"), user("Your task is to: go.")
	type regions = map[data.Region]string
	for _, test := range []struct {
		name string
		tok  *tokenizer.Tokenizer
		row  object
		want regions
	}{
		{"a default system prompt", llama, chat(task, ok, user("A desk."), ok),
			regions{data.Task: "go.", data.Style: "You help in a house.", data.History: "Your task is to:|ok",
				data.Observation: "A desk."}},
		{"trimmed content that spells a role", tiny(t, "llama3"),
			chat(system(" system\n"), task, assistant("assistant\n"), user("\n user "), ok),
			regions{data.Task: "go.", data.Style: "system", data.History: "Your task is to:|assistant", data.Observation: "user"}},
		{"a moved system prompt", moving, chat(system("Be brief."), task, ok),
			regions{data.Task: "go.", data.Style: "Be brief.", data.Observation: "Your task is to:"}},
		{"escaped content", escaping, chat(task, ok, object{"role": "tool", "content": "Say \"hi\"\nthen go."}, ok),
			regions{data.Task: "go.|go.", data.History: "Your task is to:|ok", data.Observation: `Say \"hi\"\nthen`}},
		{"a briefing", tiny(t, "llama3"), chat(user("Be brief."), with(assistant("OK"), "loss", false), task, ok),
			regions{data.Task: "go.", data.Style: "Be brief.", data.History: "OK", data.Observation: "Your task is to:"}},
		{"lists of actions", tiny(t, "llama3"), chat(user("Your task is to: go.\nAvailable actions: a, b"), ok,
			user("Your admissible actions here are: ['c[1]',\n 'd']\nPut one within <action> </action> tags."),
			user("Valid commands:\n- e\n- f\nWell?"), ok),
			regions{data.Task: "go.", data.Actions: "['c[1]',\n 'd']|- e\n- f", data.Style: "Put one within <action> </action> tags.",
				data.History:     "Your task is to:|Available actions: a, b|ok",
				data.Observation: "Your admissible actions here are:|Valid commands:|Well?"}},
		{"tools", tiny(t, "qwen2"), with(chat(task, toolCall("run", object{}), object{"role": "tool", "content": "Ran."}, ok), "tools",
			`[{"name": "run"}]`),
			regions{data.Task: "go.", data.Actions: `{"name": "run"}`, data.Style: "<tools>|</tools>", data.Observation: "Ran.",
				data.History: "Your task is to:|<tool_call>\n{\"name\": \"run\", \"arguments\": {}}\n</tool_call>"}},
	} {
		v, got := views(rendered(t, test.tok, test.row)), regions{}
		for region := range data.Other {
			if runs := v[len(v)-1].runs(test.tok, region); runs != "" {
				got[region] = runs
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s:\n%s", test.name, diff)
		}
	}
}

func TestActionAndRatioSpans(t *testing.T) {
	const end = "<|im_end|>"
	tok, call := tiny(t, "qwen2"), "<tool_call>\n{\"name\": \"go\", \"arguments\": {}}\n</tool_call>"
	for _, test := range []struct {
		response      object
		action, ratio string
	}{
		{assistant("go"), "go" + end, "go" + end},
		{assistant("Task: a\nUse <action>.\n<action> go </action>"), "go", "Use <action>.\n<action> go </action>" + end},
		{assistant("Thought:\nhm\n\nAction:\ngo east "), "go east", "Thought:\nhm\n\nAction:\ngo east " + end},
		{assistant("<think>\nTask: a\nAction: no</think>go"), "<think>\nTask: a\nAction: no</think>go" + end, "Action: no</think>go" + end},
		{assistant("Task: a. Action: go"), "go", "go" + end},
		{assistant("Task: only this"), "Task: only this" + end, "Task: only this" + end},
		{assistant("<action></action>"), "<action></action>" + end, "<action></action>" + end},
		{with(toolCall("go", object{}), "content", "On it."), call, "On it." + call + end},
	} {
		v := views(rendered(t, tok, chat(user("a"), test.response)))[0]
		if action, ratio := strings.TrimSpace(v.text(tok, v.Action)), strings.TrimSpace(v.text(tok, v.Ratio)); action != test.action ||
			ratio != test.ratio {
			t.Errorf("%q: action %q and ratio %q, want %q and %q", test.response["content"], action, ratio, test.action, test.ratio)
		}
	}
}

func TestWhatATemplateLeavesOutIsNotLostSilently(t *testing.T) {
	tok := tiny(t, "llama")
	_, err := render.New(tok, render.Options{}).Plan(episode(t, chat(user("a"), toolCall("go", object{}))))
	wantError(t, err, "messages[1]", "does not write `tool_calls`")

	row := with(chat(user("a"), with(assistant("go"), "reasoning", "hm")), "tools", []object{{"name": "go"}})
	if plan := planned(t, tok, episode(t, row), render.Options{}); !plan.LostResponse || !plan.LostTools {
		t.Errorf("lost reasoning and tools are not both reported: %+v", plan)
	}

	picky, _ := retemplated(t, tok, "{% for m in messages if m.role != 'system' %}{{ m.content }}<|im_end|>{% endfor %}")
	_, err = render.New(picky, render.Options{}).Plan(episode(t, chat(system("a"), user("b"), assistant("c"))))
	wantError(t, err, "leaves out this system turn")
}

func TestAResponseThatChangesTheTurnBeforeItIsStillTrainedAfterItsOwnPrompt(t *testing.T) {
	tok := tiny(t, "qwen3")
	s := rendered(t, tok, chat(user("a"), assistant("<think>hm</think>wait"), assistant("go")))
	if text := tok.Decode(s[len(s)-1].IDs); !strings.Contains(text, "hm") || targets(tok, s)[1] != "go<|im_end|>" {
		t.Errorf("%q trains %q", text, targets(tok, s))
	}
}
