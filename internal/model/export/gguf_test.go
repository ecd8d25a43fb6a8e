package export

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"text/template"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestQ8KeepsAScaleAndRoundsAwayFromZero(t *testing.T) {
	values, want := make([]float32, 2*q8Block), make([]byte, 2*(2+q8Block))
	copy(values, []float32{-254, 1, -3, 100.9})
	copy(want, []byte{0x00, 0x40, 256 - 127, 1, 256 - 2, 50}) // the scale is 2; the second block is all zeros
	if got := golden.Must(q8_0.encode(values)); !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, e := range []encoding{f16, q8_0} {
		for _, values[0] = range []float32{1e7, float32(math.NaN())} {
			if _, err := e.encode(values); err == nil {
				t.Errorf("encoding %d took %g", e, values[0])
			}
		}
	}
}

func promptingOf(family, template string, kwargs map[string]any) *prompting {
	return golden.Must(newPrompting(golden.Must(golden.Must(tokenizer.Load(golden.Model(family))).With(template, "")), kwargs))
}

func TestAServerAddsABOSOnlyIfTrainingHadOne(t *testing.T) {
	const bare = "{% for m in messages %}{{ m.content }}<|eot_id|>{% endfor %}"
	for template, want := range map[string]string{"": "<|begin_of_text|>", bare: ""} {
		if got := promptingOf("llama3", template, nil).bos; got != want {
			t.Errorf("with the template %q: got %q, want %q", template, got, want)
		}
	}
}

func TestOllamasTemplateWritesWhatTheChatTemplateDoes(t *testing.T) {
	const tools = `[{"type": "function", "function": {"name": "find", "description": "Looks <far>.", "parameters": {"type": "object",
		"properties": {"ids": {"type": "array", "items": {"type": "integer"}}, "in": {"type": "string", "enum": ["a", "b"]},
		"what": {"type": "string", "description": "A thing."}}, "required": ["what"]}}}]`
	messages := []data.Message{{Role: "system", Content: `{{ """ }}`}, {Role: "user", Content: "hi"}, {Role: "assistant",
		Extra: []byte(`{"tool_calls": [{"function": {"name": "find", "arguments": {"a": {"b": [null, 1.5]}, "what": "é\n<"}}}]}`)},
		{Role: "tool", Content: "none"}}
	for family, p := range map[string]*prompting{
		"llama": promptingOf("llama", tokenizer.WithTools, nil), "llama3": promptingOf("llama3", tokenizer.WithTools, nil),
		"qwen2": promptingOf("qwen2", "", nil),
		"qwen3": promptingOf("qwen3", tokenizer.WithTools, map[string]any{"enable_thinking": false}),
	} {
		translated, err := p.ollamaTemplate(true)
		if err != nil || strings.Contains(translated, `"""`) {
			t.Errorf("%s: %v in\n%s", family, err, translated)
			continue
		}
		var got strings.Builder
		parsed := template.Must(template.New("").Funcs(ollamaFuncs).Parse(translated))
		golden.Must(0, parsed.Execute(&got, ollamaValues(messages, []byte(tools))))
		if want := golden.Must(p.render([]byte(tools), true, messages...)); p.bos+got.String() != want {
			t.Errorf("%s: got\n%s\nwant\n%s", family, &got, want)
		}
	}
}

func TestATranslationThatOnlyALongerChatShowsToBeWrongIsRefused(t *testing.T) {
	const forgetful = "{% for m in messages[-3:] %}[{{ m.role }}]{{ m.content }}<|im_end|>{% endfor %}"
	if _, err := promptingOf("llama", forgetful+"{{ '[assistant]' if add_generation_prompt }}", nil).ollamaTemplate(false); err == nil {
		t.Error("a template that keeps only the last three turns was translated")
	}
}
