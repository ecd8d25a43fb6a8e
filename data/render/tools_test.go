package render_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

const (
	findTool = `[{"type":"function","function":{"name":"find","description":"Looks.",` +
		`"parameters":{"type":"object","properties":{"what":{"type":"string"}},"required":["what"]}}}]`
	findCall = `<tool_call>{"name": "find", "arguments": {"what": "egg"}}</tool_call>`
)

func toolRow() object {
	call := object{"type": "function", "function": object{"name": "find", "arguments": object{"what": "egg"}}}
	return with(chat(system("Be brief."), user("Get an egg."), object{"role": "assistant", "tool_calls": []object{call}},
		object{"role": "tool", "content": "shelf"}, assistant("Done.")), "tools", json.RawMessage(findTool))
}

func withTemplate(t *testing.T, model, template string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tiny(t, model).With(template, "")
	check(t, err)
	return tok
}

func TestAddedToolsAreTrainedTaggedAndPlayedAlike(t *testing.T) {
	for model, end := range map[string]string{"llama": "<|im_end|>", "llama3": "<|eot_id|>", "qwen3": "<|im_end|>"} {
		_, err := render.New(tiny(t, model), render.Options{}).Plan(episode(t, toolRow()))
		wantError(t, err, "chat_template_path=with_tools")

		tok := withTemplate(t, model, tokenizer.WithTools)
		plan := planned(t, tok, episode(t, toolRow()), render.Options{})
		trained := sequences(t, plan, "")
		if diff := cmp.Diff([]string{findCall + end, "Done." + end}, targets(tok, trained)); diff != "" || plan.LostTools {
			t.Errorf("%s: tools lost: %t\n%s", model, plan.LostTools, diff)
		}
		steps := views(trained)
		if got := steps[0].runs(tok, data.Actions); got != "find(what: string) - Looks." {
			t.Errorf("%s: the tools are tagged as %q", model, got)
		}

		r := render.New(tok, render.Options{})
		d := r.Begin("Get an egg.", 8)
		check(t, d.Offer(json.RawMessage(findTool)))
		shown := [][]data.Message{{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Get an egg."}},
			{{Role: "tool", Content: "shelf"}}}
		for i, step := range steps {
			prompt, err := d.Show(shown[i], nil)
			check(t, err)
			if want := step.ids[:step.Trained.Start]; !slices.Equal(prompt, want) {
				t.Errorf("%s: played\n%s\ntrained\n%s", model, tok.Decode(prompt), tok.Decode(want))
			}
			text, _ := d.Respond(step.ids[step.Trained.Start:])
			if calls, _, wellFormed := r.Calls(text); !wellFormed || len(calls) != 1-i {
				t.Errorf("%s: read %v from %q", model, calls, text)
			}
		}
	}
}

func TestPlayTakesATemplateThatShowsToolsOnlyInASystemPrompt(t *testing.T) {
	const template = `{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}
{%- if m.role == 'system' %}{% for t in tools or [] %} {{ t.function.name }}(){% endfor %}{% endif %}
{%- for c in m.tool_calls %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}<|im_end|>
{%- endfor %}{% if add_generation_prompt %}<|im_start|>assistant: {% endif %}`
	tok := withTemplate(t, "llama", template)
	if planned(t, tok, episode(t, toolRow()), render.Options{}).LostTools {
		t.Error("the tools count as left out")
	}
	r := render.New(tok, render.Options{})
	d := r.Begin("Get an egg.", 8)
	check(t, d.Offer(json.RawMessage(findTool)))
	prompt, err := d.Show([]data.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Get an egg."}}, nil)
	check(t, err)
	if calls, _, _ := r.Calls(findCall); len(calls) != 1 || !strings.Contains(tok.Decode(prompt), "find()") {
		t.Errorf("calls %v after the prompt %q", calls, tok.Decode(prompt))
	}
}

func TestPlayReadsCallsAsTheTemplateWritesThem(t *testing.T) {
	template := func(call string) string {
		return `{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}{% for c in m.tool_calls %}` + call +
			`{% endfor %}<|im_end|>{% endfor %}{{ '<|im_start|>assistant: ' if add_generation_prompt }}`
	}
	for _, call := range []string{
		`<function={{ c.function.name }}>{{ c.function.arguments | tojson }}</function>`,
		`<call>{{ c.function | tojson }}</call>`,
		`CALL {{ c.function.name }}({{ c.function.arguments | tojson }})`,
		`{{ c.function.name }} {{ c.function.arguments | tojson }}`,
	} {
		tok := withTemplate(t, "llama", template(call))
		r := render.New(tok, render.Options{})
		check(t, r.Begin("", 8).Offer(json.RawMessage(findTool)))
		trained := strings.TrimSuffix(targets(tok, rendered(t, tok, toolRow()))[0], "<|im_end|>")
		calls, prose, wellFormed := r.Calls("Well, " + trained + "\n" + trained)
		if !wellFormed || prose != "Well," || len(calls) != 2 || calls[1].Name != "find" || string(calls[1].Arguments) != `{"what":"egg"}` {
			t.Errorf("%q: read %s and %q", trained, calls, prose)
		}
		if !slices.ContainsFunc(r.CallOpenings(), func(opening string) bool { return strings.HasPrefix(trained, opening) }) {
			t.Errorf("%q begins with none of %q", trained, r.CallOpenings())
		}
		if _, _, wellFormed := r.Calls(trained[:strings.Index(trained, "egg")]); wellFormed {
			t.Errorf("%q is well formed when cut off", trained)
		}
	}
	tok := withTemplate(t, "llama", template(`<tool_call>{{ c.function.name }}{% for k, v in c.function.arguments | items %} `+
		`{{ k }}={{ v }}{% endfor %}`))
	wantError(t, render.New(tok, render.Options{}).Begin("", 8).Offer(json.RawMessage(findTool)), "can't read calls", "chat_template_path")
}
