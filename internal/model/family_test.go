package model

import (
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestGreedyTextEqualsTransformersWithinAWindowAndBeyond(t *testing.T) {
	for _, family := range []string{"gemma3", "mistral", "smollm3"} {
		onEitherDevice(t, family, func(t *testing.T, m *Model) {
			want := golden.Read(t, family).Greedy
			request := Request{Cache: &Cache{}, Prompt: want.Prompt}
			got := golden.Must(m.Generate(t.Context(), []Request{request}, Sampling{MaxTokens: len(want.Response)}))[0]
			if request.Cache.Free(); !slices.Equal(got, want.Response) || len(got) <= m.config.window {
				t.Errorf("generated %v, want %v", got, want.Response)
			}
		})
	}
}

func TestEachSpellingOfAFamilysKeysGivesTheSameDecoder(t *testing.T) {
	for family, changes := range map[string]string{
		"gemma3": `{"layer_types": null, "sliding_window_pattern": 2, "rope_theta": null, "rope_scaling": null, "rope_local_base_freq": null,
			"pad_token_id": null, "rope_parameters": {"sliding_attention": {"rope_type": "default", "rope_theta": 200},
			"full_attention": {"rope_type": "linear", "factor": 2, "rope_theta": 8000}}}`,
		"smollm3": `{"no_rope_layers": [1, 1, 1, 0], "no_rope_layer_interval": 2, "tie_word_embeddings": true}`,
	} {
		if got, want := golden.Must(ReadConfig(variant(t, family, changes))), golden.Must(ReadConfig(golden.Model(family))); got != want {
			t.Errorf("%s: got\n%+v, want\n%+v", family, got, want)
		}
	}
	const mistral = `{"model_type": "mistral", "vocab_size": 9, "num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 4,
		"num_attention_heads": 8`
	for ending, want := range map[string]int{`}`: 4096, `, "sliding_window": null}`: 0} {
		if got := golden.Must(parseConfig([]byte(mistral + ending))).windowOf(0); got != want {
			t.Errorf("with %s the window is %d, want %d", ending, got, want)
		}
	}
}

func TestWhatAFamilyLacksIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ family, key, value string }{
		{"gemma3", "final_logit_softcapping", "30"}, {"gemma3", "use_bidirectional_attention", "true"},
		{"gemma3", "hidden_activation", `"relu"`}, {"gemma3", "layer_types", `["full_attention"]`}, {"gemma3", "sliding_window", "-1"},
		{"gemma3", "layer_types", `["chunked_attention", "full_attention", "full_attention"]`}, {"gemma3", "model_type", `"gemma3"`},
		{"mistral", "layer_types", `["sliding_attention", "full_attention"]`},
		{"smollm3", "no_rope_layers", "[1]"}, {"smollm3", "use_sliding_window", "true"},
	} {
		if _, err := ReadConfig(variant(t, c.family, `{"`+c.key+`": `+c.value+`}`)); err == nil || !strings.Contains(err.Error(), c.key) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
