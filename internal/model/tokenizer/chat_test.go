package tokenizer

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/data"
)

func greeting() Chat { return Chat{Messages: []data.Message{{Role: "user", Content: "hi"}}} }

func minimalWith(t testing.TB, files map[string]string) *Tokenizer {
	files[tokenizerFile] = minimal
	return mustLoad(t, writeFolder(t, files))
}

func TestChoosesTheTemplateAsTransformersDoes(t *testing.T) {
	const named = `{"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]}`
	for _, c := range []struct {
		files       map[string]string
		tools, want string
	}{
		{map[string]string{configFile: `{"chat_template": "config"}`}, "", "config"},
		{map[string]string{configFile: named, templateFile: "file\r\nof lines\r\n"}, "[]", "file\nof lines"},
		{map[string]string{configFile: named}, "null", "plain"},
		{map[string]string{configFile: named}, "[]", "tools"},
	} {
		chat := greeting()
		chat.Tools = json.RawMessage(c.tools)
		checkRender(t, minimalWith(t, c.files), chat, &c.want, c.want)
	}
}

func TestAModelWithoutAUsableTemplateLoadsAndRenderSaysWhatToDo(t *testing.T) {
	chat := greeting()
	chat.Tools = json.RawMessage("[]")
	for want, files := range map[string]map[string]string{
		"has no chat template":              {},
		`named "default"`:                   {configFile: `{"chat_template": [{"name": "rag", "template": "x"}]}`},
		`line 2: the tag "include" is not`:  {templateFile: "\n{% include 'x' %}"},
		"tool_use.jinja is not supported":   {templateFile: "x", toolUseFile: "y"},
		"line 1: the template is not UTF-8": {templateFile: "\xff\xfex\x00"},
	} {
		_, err := minimalWith(t, files).Render(chat)
		wantError(t, err, want)
		wantError(t, err, templateFile)
	}
}

func TestRenderNamesWhatATemplateCannotDo(t *testing.T) {
	tok := minimalWith(t, map[string]string{})
	for source, want := range map[string]string{
		"\n\n{{ 'a' | wordwrap }}":                                    `line 3: the filter "wordwrap" is not supported`,
		"{% if false %}\n{% elif 1 is lower %}{% endif %}":            `line 2: the test "lower" is not supported`,
		"{{ 'a'.zfill(3) }}":                                          `method "zfill" is not supported`,
		"{{ {} | dictsort(by='value') }}":                             `argument "by"`,
		"{{ '%d' % 1 }}":                                              "can't apply % to a string and an integer",
		"{{ {1: 2} }}":                                                "expected a string, found an integer",
		"{{ raise_exception('Roles must\x1b alternate') }}":           `refuses this chat: "Roles must\x1b alternate"`,
		"{{ strftime_now('%j') }}":                                    "a resumed run must see the same text",
		"{{ " + strings.Repeat("(", 1000) + " }}":                     "nested too deeply",
		"{% for x in 'a' %}{{ loop.cycle(1) }}{% endfor %}":           "loop.cycle is not supported",
		"{% for m in messages %}{{ m.name + ':' }}{% endfor %}":       `the undefined "name"`,
		"{% for m in messages %}{{ m.tool_calls[0].id }}{% endfor %}": `"tool_calls" is undefined`,
	} {
		_, err := withTemplate(tok, source).Render(greeting())
		wantError(t, err, want)
	}
}

func TestTemplatesSeeNoClock(t *testing.T) {
	tok := minimalWith(t, map[string]string{templateFile: "{{ strftime_now('%Y') if strftime_now is defined else 'fixed' }}"})
	checkRender(t, tok, greeting(), new("fixed"), "date")
}

func TestKwargsOverrideSpecialTokensAndKeepTheirTypes(t *testing.T) {
	tok := minimalWith(t, map[string]string{
		configFile:   `{"eos_token": "<s>", "bos_token": "<s>"}`,
		templateFile: "{{ [bos_token, eos_token, n, x, nested] }}",
	})
	chat := greeting()
	chat.Kwargs = map[string]any{"eos_token": nil, "n": uint64(2), "x": 2.0, "nested": map[string]any{"b": []any{true}, "a": "<"}}
	checkRender(t, tok, chat, new("['<s>', None, 2, 2.0, {'a': '<', 'b': [True]}]"), "kwargs")
}

func TestRenderRefusesMalformedChats(t *testing.T) {
	tok, messages := minimalWith(t, map[string]string{templateFile: "x"}), greeting().Messages
	for want, chat := range map[string]Chat{
		"at least one message":      {},
		"message 1: not valid JSON": {Messages: []data.Message{{Extra: json.RawMessage("{")}}},
		"must be a JSON object":     {Messages: []data.Message{{Extra: json.RawMessage("[]")}}},
		"write it as a string":      {Messages: []data.Message{{Extra: json.RawMessage(`{"id": 123456789012345678901}`)}}},
		"a list of JSON objects":    {Messages: messages, Tools: json.RawMessage(`["look"]`)},
		"can't set messages":        {Messages: messages, Kwargs: map[string]any{"messages": 1}},
	} {
		_, err := tok.Render(chat)
		wantError(t, err, want)
	}
}

func TestRendersShareNoState(t *testing.T) {
	tok := minimalWith(t, map[string]string{
		templateFile: "{% set ns = namespace(n=0) %}{% for i in range(500) %}{% set ns.n = ns.n + 1 %}{% endfor %}{{ ns.n }}",
	})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { checkRender(t, tok, greeting(), new("500"), "count") })
	}
	group.Wait()
}

func FuzzRender(f *testing.F) {
	for _, render := range readJSON[golden](f, "golden.json").Renders {
		f.Add(render.Template)
	}
	base, chat := minimalWith(f, map[string]string{}), readChats(f)[0]
	f.Fuzz(func(t *testing.T, source string) {
		tok := withTemplate(base, source)
		first, err := tok.Render(chat)
		if err != nil {
			wantError(t, err, "line ")
			return
		}
		checkRender(t, tok, chat, &first, "a second render")
	})
}

func BenchmarkRender(b *testing.B) {
	tok := mustLoad(b, "../../../testdata/models/qwen3")
	var chat Chat
	for range 15 {
		chat.Messages = append(chat.Messages,
			data.Message{Role: "user", Content: "On the desk 1, you see a mug 2, and a pen 3."},
			data.Message{Role: "assistant", Content: "take mug 2 from desk 1"})
	}
	for b.Loop() {
		if _, err := tok.Render(chat); err != nil {
			b.Fatal(err)
		}
	}
}
