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

// loggedRow is as OpenAI's API logs it: with long ids, and results that name no tool.
func loggedRow() object {
	calling := func(things ...string) object {
		var calls []object
		for _, what := range things {
			calls = append(calls, object{"id": "call_of_the_" + what, "type": "function",
				"function": object{"name": "find", "arguments": object{"what": what}}})
		}
		return object{"role": "assistant", "tool_calls": calls}
	}
	result := func(what, text string) object {
		return object{"role": "tool", "tool_call_id": "call_of_the_" + what, "content": text}
	}
	return with(chat(system("Be brief."), user("Get an egg."), calling("egg", "pan"), result("egg", `on "shelf" </s><end_of_turn>`),
		result("pan", "12"), calling("mug"), result("mug", "desk"), assistant("Done."), user("And a cup."), calling("cup")),
		"tools", json.RawMessage(findTool))
}

// checkCallsAtPlay plays loggedRow with the responses of training, which it returns, and wants training's prompts and the row's calls.
func checkCallsAtPlay(t *testing.T, tok *tokenizer.Tokenizer) []view {
	t.Helper()
	e, r := episode(t, loggedRow()), render.New(tok, render.Options{})
	plan := planned(t, tok, e, render.Options{})
	steps, d := views(sequences(t, plan, "")), r.Begin("Get an egg.", 8)
	check(t, d.Offer(json.RawMessage(findTool)))
	if plan.LostTools || len(steps) != 4 {
		t.Fatalf("%d steps; tools lost: %t", len(steps), plan.LostTools)
	}
	from := 0
	for i, to := range e.Steps() {
		var shown []data.Message
		for _, turn := range e.Turns[from:to] {
			shown = append(shown, data.Message{Role: turn.Role, Content: turn.Content}) // an environment gives no ids
		}
		prompt, err := d.Show(shown, nil)
		check(t, err)
		if want := steps[i].ids[:steps[i].Trained.Start]; !slices.Equal(prompt, want) {
			t.Errorf("step %d: played\n%s\ntrained\n%s", i, tok.Decode(prompt), tok.Decode(want))
		}
		response := steps[i].ids[steps[i].Trained.Start:]
		text, _ := d.Respond(response)
		calls, _, wellFormed := r.Calls(text)
		_, action := r.Said(response)
		if !wellFormed || len(calls) != []int{2, 1, 0, 1}[i] || action != render.ActionOf(e.Turns[to].Action()) {
			t.Errorf("step %d: read %s and the action %q from %q", i, calls, action, text)
		}
		opens := func(opening string) bool { return strings.HasPrefix(text, opening) }
		if calls != nil && !slices.ContainsFunc(r.CallOpenings(), opens) || !slices.Contains(r.Stop(), response[len(response)-1]) {
			t.Errorf("step %d: %q has none of the openings %q, or no end", i, tok.Decode(response), r.CallOpenings())
		}
		if tools := steps[i].runs(tok, data.Actions); !strings.Contains(tools, "Looks.") {
			t.Errorf("step %d: the tools are tagged as %q", i, tools)
		}
		from = to + 1
	}
	return steps
}

func TestEachFamilysCallsAreTrainedAndPlayedAlike(t *testing.T) {
	for model, want := range map[string]string{
		"gemma3":  "<start_function_call>call:find{what:<escape>mug<escape>}<end_function_call>|<start_function_response>",
		"mistral": `[TOOL_CALLS] [{"name": "find", "arguments": {"what": "mug"}, "id": "call00003"}]|</s>`,
		"smollm3": "<tool_call>\n" + `{"name": "find", "arguments": {"what": "mug"}}` + "\n</tool_call>|<|im_end|>",
	} {
		t.Run(model, func(t *testing.T) {
			tok := withTemplate(t, model, tokenizer.WithTools)
			second := checkCallsAtPlay(t, tok)[1]
			action, end, _ := strings.Cut(want, "|")
			got := []string{second.text(tok, second.Action), second.text(tok, second.Trained)}
			if diff := cmp.Diff([]string{action, action + end}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAResultIsLinkedToTheCallWhoseIDItHas(t *testing.T) {
	row := loggedRow()
	turns := row["messages"].([]object)
	turns[3], turns[4] = turns[4], turns[3]
	tok := tiny(t, "mistral")
	want := `[TOOL_RESULTS] {"content": 12, "call_id": "call00002"}`
	if text := tok.Decode(views(rendered(t, tok, row))[1].ids); !strings.Contains(text, "</s>"+want) {
		t.Errorf("got %s", text)
	}
}

func TestPlayGoesOnAfterResponsesThatMistralsTemplateRefuses(t *testing.T) {
	tok := tiny(t, "mistral")
	d := render.New(tok, render.Options{}).Begin(eggTask, 8)
	check(t, d.Offer(json.RawMessage(findTool)))
	for _, said := range []string{"", `Well.[TOOL_CALLS] [{"name": "find", "arguments": {}}]`, "[TOOL_CALLS] [{oops"} {
		observe(t, d, kitchen)
		d.Respond(encode(tok, said+"</s>"))
	}
	if prompt := tok.Decode(observe(t, d, "Go on.")); !strings.Contains(prompt, `{"name": "find", "arguments": {}, "id": "call00001"}`) {
		t.Errorf("got %s", prompt)
	}
}

func TestGemmasAndMistralsCallsAreRead(t *testing.T) {
	gemma, mistral := render.New(tiny(t, "gemma3"), render.Options{}), render.New(tiny(t, "mistral"), render.Options{})
	call := func(text string) string { return "<start_function_call>call:" + text + "<end_function_call>" }
	const malformed = "malformed"
	for r, cases := range map[*render.Renderer]map[string]string{
		gemma: {
			"First. " + call("a{}") + call("b.c{n: -1.5e3 , ok:true}"):                  `a{} b.c{"n":-1.5e3,"ok":true} First.`,
			call("a{x:<escape>{\"},:\n<end_function_call><escape>,y:<escape><escape>}"): `a{"x":"{\"},:\n<end_function_call>","y":""} `,
			call("a{my key[]:[1,{<escape>k<escape>:None},[]]}"):                         `a{"my key[]":[1,{"k":null},[]]} `,
			call("a{id:12345678901234567890}"):                                          `a{"id":12345678901234567890} `,
			"I will call:a{x:1}.":                                                       "I will call:a{x:1}.",

			call("a{x:word}"): malformed, call("a{x:<escape>open}"): malformed, call("a{x:[1}]"): malformed, call("a{x}"): malformed,
			call("a{x:1,}"): malformed, call("{x:1}"): malformed, call("a{:}"): malformed, "<start_function_call>call:a{x:1}": malformed,
		},
		mistral: {
			`[TOOL_CALLS][{"name": "a", "arguments": {"x": 1}, "id": "abcdefghi"},{"name": "b", "arguments": {}}]`: `a{"x":1} b{} `,
			`Well.[TOOL_CALLS]a[CALL_ID]abcdefghi[ARGS]{"x": 1}[TOOL_CALLS]b[ARGS]{}`:                              `a{"x":1} b{} Well.`,
			`{"name": "a", "arguments": {}}`: `{"name": "a", "arguments": {}}`,

			`[TOOL_CALLS] [{"name": "a", "arguments": {}}`: malformed, `[TOOL_CALLS] sorry`: malformed, `[TOOL_CALLS]a[ARGS][1]`: malformed,
		},
	} {
		for response, want := range cases {
			calls, got, wellFormed := r.Calls(response)
			for _, call := range slices.Backward(calls) {
				got = call.Name + string(call.Arguments) + " " + got
			}
			if !wellFormed {
				got = malformed
			}
			if got != want {
				t.Errorf("%q: got %q, want %q", response, got, want)
			}
		}
	}
}

// A tokenizer may put a space before a text, or after each special token, and must put none where heed cuts a text to save work.
func TestASpaceIsPrefixedOnlyWhereTheWholeTextHasOne(t *testing.T) {
	const template = "{% for m in messages %}{{ 'Q: ' + m.content + ' A:' if m.role == 'user' else m.content + '</s>' }}{% endfor %}"
	for _, scheme := range []string{"first", "always"} {
		_, dir := retemplated(t, tiny(t, "mistral"), template)
		spec := string(tiny(t, "mistral").Files()["tokenizer.json"])
		writeFile(t, dir, "tokenizer.json", strings.Replace(spec, `"prepend_scheme":"first"`, `"prepend_scheme":"`+scheme+`"`, 1))
		tok, err := tokenizer.Load(dir)
		check(t, err)
		r := render.New(tok, render.Options{})
		d, steps := r.Begin(eggTask, 8), views(rendered(t, tok, chat(user(kitchen), assistant("go"), user("ok"), assistant("take"))))
		responses, err := r.Responses([]string{"go", "take"})
		check(t, err)
		first := observe(t, d, kitchen)
		d.Respond(responses[0][:len(responses[0])-1])
		played, want := slices.Concat(observe(t, d, "ok"), responses[1]), encode(tok, "Q: "+kitchen+" A:go</s>Q: ok A:take</s>")
		if !slices.Equal(played, want) || !slices.Equal(steps[1].ids, want) || !strings.HasPrefix(tok.Decode(first), " Q") {
			t.Errorf("%s: played %q and trained %q, want %q", scheme, tok.Decode(played), tok.Decode(steps[1].ids), tok.Decode(want))
		}
	}
}
