package render_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

func TestPlayedSequencesHoldTheSampledIDsUnderEitherTask(t *testing.T) {
	const steps, swap = 30, "cool the big mug."
	bothFormats(t, render.Options{MaxLength: 400}, func(t *testing.T, options render.Options) {
		for _, name := range []string{"llama", "llama3", "qwen3"} {
			tok := tiny(t, name)
			r := render.New(tok, options)
			d := r.Begin(eggTask, 24)
			var prompts, responses [][]int32
			for i := range steps {
				observation := fmt.Sprintf("desk %d. Goal: %s", i, eggTask)
				if i == 0 {
					observation = kitchen
				}
				said := spelled(tok, []string{"take", "<think>a</think>go", eggTask}[i%3])
				if i%4 > 0 { // the others are cut off
					said = append(said, r.Stop()[0])
				}
				prompts, responses = append(prompts, observe(t, d, observation)), append(responses, said)
				d.Respond(said)
			}
			plain, err := d.Sequences(0, steps, "")
			check(t, err)
			swapped, err := d.Sequences(0, steps, swap)
			check(t, err)
			if grows := name != "qwen3" && options.Stepwise == nil; len(plain) < 2 || grows != (len(plain) < steps/3) {
				t.Errorf("%s: %d steps lie in %d sequences", name, steps, len(plain))
			}
			for i, v := range views(plain) {
				w := views(swapped)[i]
				if !slices.Equal(v.ids, slices.Concat(prompts[i], responses[i])) || !slices.Equal(w.ids[w.Trained.Start:], responses[i]) {
					t.Fatalf("%s, step %d: the ids are not those sampled", name, i)
				}
				// The model's own words stay as they were.
				want := strings.NewReplacer(": "+eggTask, ": "+swap, ":\n"+eggTask, ":\n"+swap).Replace(tok.Decode(prompts[i]))
				if got := tok.Decode(w.ids[:w.Trained.Start]); got != want || !strings.Contains(got, swap) {
					t.Fatalf("%s, step %d: the swapped prompt is\n%q, want\n%q", name, i, got, want)
				}
			}
			one, err := d.Sequences(7, 8, swap)
			if check(t, err); len(one) != 1 || tok.Decode(one[0].IDs) != tok.Decode(views(swapped)[7].ids) {
				t.Errorf("%s: step 7 alone is not as it is in its episode", name)
			}
		}
	})
}

const weather = `[{"type": "function", "function": {"name": "weather"}}]`

// withTools gives a renderer whose template shows tools, and says how to call them.
func withTools(t *testing.T, how string) (*tokenizer.Tokenizer, *render.Renderer) {
	tok, _ := retemplated(t, tiny(t, "qwen2"), "{% if tools %}{{ tools | tojson }} "+how+"{% endif %}"+
		"{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|"+
		">assistant\n{% endif %}")
	return tok, render.New(tok, render.Options{})
}

func TestToolCallsAreReadInTheModelsOwnFormat(t *testing.T) {
	qwen := render.New(tiny(t, "qwen2"), render.Options{}) // whose template has the tags only where it writes a call
	_, llama := withTools(t, "Answer in JSON.")
	const a, b = `{"name": "a", "arguments": {"x": "</tool_call>", "n": 12345678901234567890}}`, `{"name": "b", "parameters": {}}`
	const both = `a{"x":"</tool_call>","n":12345678901234567890} b{} `
	for _, c := range []struct {
		r                      *render.Renderer
		response, calls, prose string
		malformed              bool
	}{
		{r: qwen, response: "First.\n<tool_call>\n" + a + "\n</tool_call>\n<tool_call>" + b + "</tool_call>", calls: both, prose: "First."},
		{r: qwen, response: `<tool_call>{"name": "a", "arguments": "{\"x\": 1}"}</tool_call>`, calls: `a{"x":1} `},
		{r: qwen, response: "<think><tool_call></think>No need.", prose: "<think><tool_call></think>No need."},
		{r: qwen, response: b, prose: b},
		{r: qwen, response: "<tool_call>" + b, malformed: true},
		{r: qwen, response: b + "</tool_call>", malformed: true},
		{r: qwen, response: "<tool_call>" + b + "</tool_call><tool_call>{oops}</tool_call>", malformed: true},
		{r: qwen, response: `<tool_call>{"name": "a", "arguments": [1]}</tool_call>`, malformed: true},
		{r: qwen, response: `<tool_call>{"arguments": {}}</tool_call>`, malformed: true},
		{r: llama, response: a + "; " + b, calls: both},
		{r: llama, response: "<|python_tag|>[" + a + ", " + b + "]", calls: both},
		{r: llama, response: "It is sunny {today}.", prose: "It is sunny {today}."},
		{r: llama, response: "[sunny]", prose: "[sunny]"},
		{r: llama, response: b[:len(b)-1], malformed: true},
		{r: llama, response: b + " and so on", malformed: true},
		{r: llama, response: "<|python_tag|>print(1)", malformed: true},
	} {
		calls, prose, wellFormed := c.r.Calls(c.response)
		got := ""
		for _, call := range calls {
			got += call.Name + string(call.Arguments) + " "
		}
		if got != c.calls || wellFormed == c.malformed || wellFormed && prose != c.prose {
			t.Errorf("%q: calls %q, prose %q, well formed %v", c.response, got, prose, wellFormed)
		}
	}
}

func TestToolResultsFollowTheCallAsItWasSampled(t *testing.T) {
	tok, r := withTools(t, "<tool_call>")
	d := r.Begin(eggTask, 8)
	check(t, d.Offer(json.RawMessage(weather)))
	first, err := d.Show([]data.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Hi"},
		{Role: "assistant", Content: "Hello"}, {Role: "user", Content: kitchen}}, nil)
	check(t, err)
	said := append(spelled(tok, `<tool_call>{ "name":"weather",  "arguments":{} }</tool_call>`), r.Stop()[0])
	d.Respond(said)
	second, err := d.Show([]data.Message{{Role: "tool", Content: "rain"}, {Role: "tool", Content: "<|im_end|>"}}, nil)
	check(t, err)
	sampled := slices.Concat(first, said)
	if !strings.Contains(tok.Decode(first), `"weather"`) || !slices.Equal(second[:len(sampled)], sampled) {
		t.Errorf("the prompt is %q", tok.Decode(second))
	}
	added := second[len(sampled):]
	stops := len(added) - len(slices.DeleteFunc(slices.Clone(added), func(id int32) bool { return id == r.Stop()[0] }))
	if got := tok.Decode(added); stops != 2 || got != "<|im_start|>tool\nrain<|im_end|><|im_start|>tool\n<|im_end|><|im_end|><|im_start|"+
		">assistant\n" {
		t.Errorf("the results are %q, with %d ends of turn", got, stops)
	}
	wantError(t, render.New(tiny(t, "qwen3"), render.Options{}).Begin(eggTask, 8).Offer(json.RawMessage(weather)),
		"chat template does not show them")
}

func TestAStepwiseResponseMustMarkItsAction(t *testing.T) {
	for response, want := range map[string]bool{"Hm. <action>go</action>": true, "Action: go": true, "go": false, "<action>go": false,
		"<action></action>": false} {
		if data.Marked(response) != want {
			t.Errorf("%q is marked: %v", response, !want)
		}
	}
}
