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

// masked is an episode of one step, whose response has the text in [square brackets] masked.
func masked(response string) *data.Episode {
	t := data.Turn{Role: "assistant", Trained: true}
	for response != "" {
		before, rest, found := strings.Cut(response, "[")
		inside, rest, _ := strings.Cut(rest, "]")
		if t.Content, response = t.Content+before+inside, rest; found {
			t.Masked = append(t.Masked, data.Extent{Start: len(t.Content) - len(inside), End: len(t.Content)})
		}
	}
	return &data.Episode{Task: "Go.", Turns: []data.Turn{{Role: "user", Content: "Go."}, t}}
}

func TestMaskedTextIsOnlyContext(t *testing.T) {
	for _, c := range []struct {
		response, step string
		trained        []string
	}{
		{"[go] to bed", " to bed<|im_end|>", nil},
		{"[go ]to bed", " to bed<|im_end|>", nil}, // a token goes with its word
		{"[<think>\nhm\n</think>\n\n]go", "go<|im_end|>", nil},
		{"go[ to] the bed", " the bed<|im_end|>", []string{"go", " the bed<|im_end|>"}},
		{"Action: go[ to bed]", "Action: go", []string{"Action: go", "<|im_end|>"}},
	} {
		tok, e := tiny(t, "qwen3"), masked(c.response)
		plan := planned(t, tok, e, render.Options{})
		if got := targets(tok, sequences(t, plan, "")); !slices.Equal(got, []string{c.step}) {
			t.Errorf("%q: the steps are %q", c.response, got)
		}
		all, err := plan.Trained()
		check(t, err)
		if c.trained == nil {
			c.trained = []string{c.step}
		}
		if diff := cmp.Diff(c.trained, targets(tok, all)); diff != "" {
			t.Errorf("%q:\n%s", c.response, diff)
		}
		everything, err := plan.Everything()
		check(t, err)
		if got := strings.Join(targets(tok, everything), ""); !strings.HasSuffix(got, "assistant\n"+strings.Join(c.trained, "")+"\n") {
			t.Errorf("%q: loss on every token trains %q", c.response, got)
		}
		if e.Turns[1].Masked = nil; !slices.Equal(all[0].IDs, sequences(t, planned(t, tok, e, render.Options{}), "")[0].IDs) {
			t.Errorf("%q: the mask changes the tokens", c.response)
		}
	}
}

func TestMasksMoveWithTheTagsOfTheStepwiseFormat(t *testing.T) {
	tok := tiny(t, "qwen3")
	stepwise, err := render.NewStepwise("", 0)
	check(t, err)
	got := targets(tok, sequences(t, planned(t, tok, masked("[go] to bed"), render.Options{Stepwise: stepwise}), ""))
	if want := []string{" to bed</action><|im_end|>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// alwaysThinks opens a thought in its prompt, and writes an empty one for a response that has none, as Qwen3-Thinking-2507's does.
const alwaysThinks = `{% for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\n' }}
{%- if m.role == 'assistant' and '</think>' not in m.content %}{{ '<think>\n\n</think>\n\n' }}{% endif %}{{ m.content ~ '<|im_end|>\n' }}
{%- endfor %}{{ '<|im_start|>assistant\n<think>\n' if add_generation_prompt }}`

// withBlankLines is the tiny Qwen3's tokenizer with one token for two newlines, which the real one has.
func withBlankLines(t *testing.T, template string) *tokenizer.Tokenizer {
	tok, dir := retemplated(t, tiny(t, "qwen3"), template)
	var spec object
	check(t, json.Unmarshal(tok.Files()["tokenizer.json"], &spec))
	bpe := spec["model"].(object)
	vocab := bpe["vocab"].(object)
	vocab["ĊĊ"], bpe["merges"] = len(vocab), append(bpe["merges"].([]any), []string{"Ċ", "Ċ"})
	text, err := json.Marshal(spec)
	check(t, err)
	writeFile(t, dir, "tokenizer.json", string(text))
	tok, err = tokenizer.Load(dir)
	check(t, err)
	if ids, _ := tok.Encode("\n\n"); len(ids) != 1 {
		t.Fatalf("two newlines are %v", ids)
	}
	return tok
}

func TestTrainingAndPlayEndThePromptAtTheSameToken(t *testing.T) {
	const spaced = `{% for m in messages %}{{ m.role }}: {{ m.content }}. {% endfor %}{{ 'assistant: ' if add_generation_prompt }}`
	for _, tok := range []*tokenizer.Tokenizer{
		tiny(t, "llama"), tiny(t, "llama3"), tiny(t, "qwen3"), withBlankLines(t, alwaysThinks), withTemplate(t, "qwen2", spaced),
	} {
		for _, response := range []string{"to bed", "\nto bed", "[go] to bed", "[go ]to bed", "[go t]o bed",
			"[<think>\nh]m\n</think>\n\ngo"} {
			e := masked(response)
			e.Paired = true
			r := render.New(tok, render.Options{})
			plan, err := r.Plan(e)
			check(t, err)
			step := views(sequences(t, plan, ""))[0]

			turns, said := []data.Message{{Role: "user", Content: "Go."}}, e.Turns[1]
			if said.Masked != nil {
				turns = append(turns, data.Message{Role: "assistant", Content: said.Content[:said.Masked[0].End]})
			}
			d := r.Begin("Go.", 8)
			prompt, err := d.Show(turns, nil)
			check(t, err)
			if want := step.ids[:step.Trained.Start]; !slices.Equal(prompt, want) {
				t.Errorf("%q: played %q %v\ntrained %q %v", response, tok.Decode(prompt), prompt, tok.Decode(want), want)
			}
			if text, _ := d.Respond(step.ids[step.Trained.Start:]); said.Masked != nil && strings.TrimSuffix(text, ".") != said.Content {
				t.Errorf("%q: read as %q", response, text)
			}
			swapped, err := d.Sequences(0, 1, "Stay.")
			check(t, err)
			if got, want := tok.Decode(swapped[0].IDs), strings.Replace(tok.Decode(step.ids), "Go.", "Stay.", 1); got != want {
				t.Errorf("%q: under a swap %q, want %q", response, got, want)
			}
		}
	}
}

func TestTokensThatAUserAddedAreTokensButTheTemplatesStayText(t *testing.T) {
	_, dir := retemplated(t, tiny(t, "qwen2"), `{% for m in messages %}{{ '<|' ~ m.role ~ '|>' ~ m.content }}<|im_end|>{% endfor %}`+
		`{{ '<|assistant|>' if add_generation_prompt }}`)
	writeFile(t, dir, "tokenizer_config.json", `{"extra_special_tokens": ["<act>", "<|user|>", "<|assistant|>"]}`)
	tok, err := tokenizer.Load(dir)
	check(t, err)
	plan := planned(t, tok, masked("<act>a<|user|><|im_end|>b"), render.Options{})
	step := views(sequences(t, plan, ""))[0]
	var special []string
	for _, id := range step.ids[step.Trained.Start:] {
		if tok.IsSpecial(id) {
			special = append(special, tok.Decode([]int32{id}))
		}
	}
	if text := step.text(tok, step.Trained); text != "<act>a<|user|><|im_end|>b<|im_end|>" || plan.Specials != 2 ||
		!slices.Equal(special, []string{"<act>", "<|im_end|>"}) {
		t.Errorf("trains %q, with the special tokens %q, and counts %d as spelled", text, special, plan.Specials)
	}
}
