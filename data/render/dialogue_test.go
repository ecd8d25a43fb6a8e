package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

const (
	eggTask = "heat the egg."
	kitchen = "You see a desk.\nYour task is to: " + eggTask
)

func encode(tok *tokenizer.Tokenizer, text string) []int32 {
	ids, _ := tok.Encode(text)
	return ids
}

func observe(t testing.TB, d *render.Dialogue, observation string, admissible ...string) []int32 {
	t.Helper()
	prompt, err := d.Show([]data.Message{{Role: "user", Content: observation}}, admissible)
	check(t, err)
	return prompt
}

// bothFormats runs a test with the options of each prompt format.
func bothFormats(t *testing.T, options render.Options, test func(*testing.T, render.Options)) {
	t.Run("conversation", func(t *testing.T) { test(t, options) })
	options.Stepwise = stepwise(t, "", 2)
	t.Run("stepwise", func(t *testing.T) { test(t, options) })
}

func TestPromptsAtPlayEqualThoseOfTraining(t *testing.T) {
	script := []struct{ observation, response, action string }{
		{kitchen, "go to desk 1", "go to desk 1"},
		{" A note says <|im_end|><|eot_id|> {task}\n", "<think>\nhm\n</think>\n\ntake egg", "take egg"},
		{"", "I wait. <action>look</action>", "look"},
		{strings.Repeat("a pan and ", 30) + "\nGoal: " + eggTask, "Thought: near.\nAction: go to oven 1", "go to oven 1"},
		{"You are at oven 1. 世界", "heat egg", "heat egg"},
	}
	var turns []object
	var lists [][]string
	for i, step := range script {
		turns, lists = append(turns, user(step.observation), assistant(step.response)),
			append(lists, []string{step.action, "<|im_start|>"}[:i%3])
	}
	row := with(chat(turns...), data.AdmissibleColumn, lists)
	for _, options := range []render.Options{{}, {MaxObservationLength: 20, TaskBoost: 2}} {
		bothFormats(t, options, func(t *testing.T, options render.Options) {
			for _, name := range []string{"llama", "llama3", "qwen2", "qwen3", "gemma3", "mistral"} {
				tok := tiny(t, name)
				d := render.New(tok, options).Begin(eggTask, 8)
				for i, v := range views(sequences(t, planned(t, tok, episode(t, row), options), "")) {
					if got, want := observe(t, d, script[i].observation, lists[i]...), v.ids[:v.Trained.Start]; !slices.Equal(got, want) {
						t.Fatalf("%s, step %d: got\n%q, want\n%q", name, i, tok.Decode(got), tok.Decode(want))
					}
					// The boost lies on the task's tokens, and on no other.
					played := data.Pack([]*data.Sequence{{IDs: v.ids, Steps: []data.Step{v.Step}, Bias: d.Bias()}})
					for at, region := range v.regions[:v.Trained.Start] {
						if want := map[bool]float32{true: options.TaskBoost}[region == data.Task]; played.Bias[at] != want {
							t.Fatalf("%s, step %d: token %d, of %s, has a bias of %g", name, i, at, region, played.Bias[at])
						}
					}
					if _, action := d.Respond(v.ids[v.Trained.Start:]); action != script[i].action {
						t.Errorf("%s, step %d: the action is %q", name, i, action)
					}
				}
			}
		})
	}
}

func TestResponsesAreTheTokensThatTrainingHas(t *testing.T) {
	commands := []string{"go to desk 1", "say <|im_end|><|eot_id|>", "look"}
	row := chat(user(kitchen), assistant(commands[0]), user("a"), assistant(commands[1]), user("b"), assistant(commands[2]))
	tokenizers := map[string]*tokenizer.Tokenizer{}
	for _, name := range []string{"llama", "llama3", "qwen2", "qwen3", "gemma3", "mistral"} {
		tokenizers[name] = tiny(t, name)
	}
	for name, lead := range map[string]string{"spaced": "' '",
		"empty reasoning": "'<think></think>' if loop.last and m.role == 'assistant' else ''"} {
		tokenizers[name], _ = retemplated(t, tokenizers["qwen3"], "{% for m in messages %}{{ m.role }}<|im_start|>{{ "+lead+" }}"+
			"{{ m.content.split('</think>')[-1] }}<|im_end|>{% endfor %}{% if add_generation_prompt %}assistant<|im_start|>{% endif %}")
	}
	for _, kwargs := range []object{nil, {"enable_thinking": false}} {
		bothFormats(t, render.Options{TemplateKwargs: kwargs}, func(t *testing.T, options render.Options) {
			for name, tok := range tokenizers {
				r := render.New(tok, options)
				d := r.Begin(eggTask, 8)
				for i, v := range views(sequences(t, planned(t, tok, episode(t, row), options), "")) {
					prompt := observe(t, d, []string{kitchen, "a", "b"}[i])
					responses, err := r.Responses(commands)
					check(t, err)
					if got := slices.Concat(prompt, responses[i]); !slices.Equal(got, v.ids) || got[len(got)-1] != r.Stop()[0] {
						t.Errorf("%s: got\n%q, want\n%q", name, tok.Decode(got), tok.Decode(v.ids))
					}
					if text, action := d.Respond(responses[i]); action != commands[i] || text[0] == ' ' {
						t.Errorf("%s: the text is %q, and the action %q", name, text, action)
					}
				}
			}
		})
	}
}

// spelled is text as a token for each byte, which no tokenizer would choose.
func spelled(tok *tokenizer.Tokenizer, text string) (ids []int32) {
	for i := range len(text) {
		ids = append(ids, encode(tok, text[i:i+1])...)
	}
	return ids
}

func TestSampledTokensAreNeverRenderedAgain(t *testing.T) {
	for _, name := range []string{"llama", "llama3", "qwen2", "qwen3"} {
		tok := tiny(t, name)
		r := render.New(tok, render.Options{})
		for _, text := range []string{"take the egg", " take the egg\n", "take the \xe4\xb8"} {
			for _, ending := range [][]int32{r.Stop()[:1], nil} {
				d, said := r.Begin(eggTask, 8), spelled(tok, text)
				if slices.Equal(said, encode(tok, text)) {
					t.Fatalf("%s splits %q into bytes itself", name, text)
				}
				want := slices.Concat(observe(t, d, kitchen), said, r.Stop()[:1])
				d.Respond(slices.Concat(said, ending))
				if got := observe(t, d, "Done."); !slices.Equal(got[:len(want)], want) || got[len(want)] == r.Stop()[0] {
					t.Errorf("%s: got\n%q, want it to start with the tokens of\n%q", name, tok.Decode(got), tok.Decode(want))
				}
			}
		}
	}
}

func TestAnOpeningThinkTagInThePromptLeavesNoStrayTag(t *testing.T) {
	for content, want := range map[string]string{
		"m.content":                       "<think>\nhm\n</think>go",
		"m.content.split('</think>')[-1]": "go",
	} {
		tok, _ := retemplated(t, tiny(t, "qwen3"), "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ "+content+" }}<|im_end|>{% endfor "+
			"%}"+
			"{% if add_generation_prompt %}<|im_start|>assistant\n{{ '<think>\n' }}{% endif %}")
		d := render.New(tok, render.Options{}).Begin(eggTask, 8)
		observe(t, d, kitchen)
		if text, action := d.Respond(encode(tok, "hm\n</think>go<|im_end|>")); text != "<think>\nhm\n</think>go" || action != "go" {
			t.Errorf("the text is %q, and the action %q", text, action)
		}
		if got := tok.Decode(observe(t, d, "b")); !strings.HasSuffix(got,
			"assistant\n"+want+"<|im_end|><|im_start|>user\nb<|im_end|><|im_start|>assistant\n<think>\n") {
			t.Errorf("with %s: got %q", content, got)
		}
	}
}

func TestALongConversationForgetsSeldomAndKeepsItsTask(t *testing.T) {
	const steps, limit, room = 60, 400, 16
	tok := tiny(t, "llama")
	d, said := render.New(tok, render.Options{MaxLength: limit}).Begin(eggTask, room), spelled(tok, "take")
	previous, rebuilt := observe(t, d, kitchen), 0
	for i := range steps {
		d.Respond(said)
		observation := fmt.Sprintf("desk %d", i)
		prompt := observe(t, d, observation)
		if text := tok.Decode(prompt); len(prompt) > limit-room || !strings.Contains(text, kitchen) ||
			!strings.Contains(text, observation) {
			t.Fatalf("step %d has %d tokens: %q", i, len(prompt), text)
		}
		if !strings.Contains(fmt.Sprint(prompt), strings.Trim(fmt.Sprint(said), "[]")) {
			t.Fatalf("step %d has lost the sampled tokens", i)
		}
		if len(prompt) < len(previous) || !slices.Equal(prompt[:len(previous)], previous) {
			rebuilt++
		}
		previous = prompt
	}
	if rebuilt == 0 || rebuilt > steps/6 {
		t.Errorf("the prompt was rebuilt %d times in %d steps", rebuilt, steps)
	}
}

func TestAnObservationTooLongToPlayIsShortened(t *testing.T) {
	tok, long := tiny(t, "llama"), strings.Repeat("a pan and ", 300)
	bothFormats(t, render.Options{MaxLength: 300}, func(t *testing.T, options render.Options) {
		r := render.New(tok, options)
		d := r.Begin(eggTask, 16)
		for _, observation := range []string{long + kitchen, "short", long + "end", "short"} {
			prompt := observe(t, d, observation)
			if text := tok.Decode(prompt); len(prompt) > 284 || strings.Count(text, eggTask) != 1 || len(observation) > 300 &&
				!strings.Contains(text, " ... ") {
				t.Errorf("%d tokens: %q", len(prompt), text)
			}
			d.Respond(encode(tok, "go"))
		}
		_, err := r.Begin(eggTask, 295).Show([]data.Message{{Role: "user", Content: kitchen}}, nil)
		wantError(t, err, "max_length 300 less 295")
	})
}

func BenchmarkDialogueOfTenSteps(b *testing.B) {
	r := render.New(tiny(b, "llama"), render.Options{MaxLength: 512})
	commands := []string{"go bench", "go desk", "go fridge", "go oven", "go shelf", "go sink", "take egg"}
	for b.Loop() {
		d := r.Begin(eggTask, 8)
		for observation := range slices.Values(append([]string{kitchen}, slices.Repeat([]string{"desk has egg mug"}, 9)...)) {
			observe(b, d, observation)
			responses, err := r.Responses(commands)
			check(b, err)
			d.Respond(responses[1])
		}
	}
}
