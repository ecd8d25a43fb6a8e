package render_test

import (
	"strings"
	"testing"

	"github.com/heed/heed/data/render"
)

func TestActionsAreComparedAsTextAndToolCallsAsParsed(t *testing.T) {
	tok := tiny(t, "qwen3")
	r := render.New(tok, render.Options{})
	for response, want := range map[string]string{
		" go to desk 1\n": "go to desk 1",
		`<think>{"name": "f", "arguments": {}}</think> <action> look </action>`:                      "look",
		"Sure.<tool_call>\n{\"name\": \"f\", \"arguments\": {\"b\": 1.0, \"a\": \"é\"}}</tool_call>": `f({"a":"é","b":1})`,
		`{"arguments":"{\"a\":\"\\u00e9\",\"b\":1}","name":"f"}`:                                     `f({"a":"é","b":1})`,
		`{"name": "f", "parameters": {}} {"name": "g", "parameters": {}}`:                            "f({})\ng({})",
		`{"name": "Ann"}`: `{"name": "Ann"}`,
	} {
		ids, _ := tok.Encode(response)
		if text, action := r.Said(append(ids, r.Stop()[0])); action != want || text != response {
			t.Errorf("%q gives %q and the action %q, want %q", response, text, action, want)
		}
	}
}

func TestARewriteReachesToolCallsButNotTheirKeys(t *testing.T) {
	call := object{"role": "assistant", "content": "", "tool_calls": []object{{"name": "take", "arguments": object{"egg": "an\negg"}}}}
	e := episode(t, chat(user(kitchen), call))
	before := e.Text()
	got := e.Rewritten(func(text string) string { return strings.ReplaceAll(text, "egg", "bun") })
	if want := strings.Replace(strings.ReplaceAll(before, "egg", "bun"), `"bun":`, `"egg":`, 1); got.Text() != want || e.Text() != before {
		t.Errorf("got %q, want %q", got.Text(), want)
	}
	if swapped := got.Exchanges("rest.")[0].Observation; !strings.Contains(swapped, "to: rest.") {
		t.Errorf("the task was not found again: %q", swapped)
	}
}
