package tokenizer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGenerationStopsWhereTheModelsFilesSay(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{generationFile, `{"eos_token_id": 1, "top_k": 5, "_from_model_config": true}`, `{"eos_token_id":[7,1],"top_k":5}`},
		{generationFile, "\ufeff" + `{"eos_token_id": [1, 7, 0]}`, `{"eos_token_id":[7,1,0]}`},
		{generationFile, `{"eos_token_id": null}`, `{"eos_token_id":[7]}`},
		{modelFile, `{"bos_token_id": 0, "eos_token_id": 1, "hidden_size": 8}`, `{"bos_token_id":0,"eos_token_id":[7,1]}`},
	} {
		_, got := minimalWith(t, map[string]string{c.file: c.text}).GenerationConfig([]int32{7})
		if strings.Join(strings.Fields(string(got)), "") != c.want {
			t.Errorf("%s: got %s, want %s", c.text, got, c.want)
		}
	}
	_, err := Load(writeFolder(t, map[string]string{tokenizerFile: minimal, generationFile: `{"eos_token_id": "</s>"}`}))
	wantError(t, err, "generation_config.json: eos_token_id must be")
}

func TestAnotherEOSTokenKeepsTheModelsOwnEvenInAnAdapter(t *testing.T) {
	base := writeFolder(t, map[string]string{
		tokenizerFile: minimal, configFile: `{"eos_token": "<own>", "pad_token": "<new>"}`, generationFile: `{"eos_token_id": 0}`,
	})
	tok, err := mustLoad(t, base).With("", "<new>")
	if err != nil {
		t.Fatal(err)
	}
	named, _ := tok.Encode("<new><own>")
	want := append(named, 0)
	if !slices.Equal(tok.Ends(), want) {
		t.Errorf("ends at %v, want %v", tok.Ends(), want)
	}

	adapter := writeFolder(t, map[string]string{tokenizerFile: minimal})
	if tok, err := LoadFor(adapter, base); err != nil || !slices.Equal(tok.Ends(), []int32{0}) {
		t.Errorf("an adapter does not take its base's ends: %v", err)
	}
	name, text := tok.GenerationConfig(nil)
	if err := os.WriteFile(filepath.Join(adapter, name), text, 0o644); err != nil {
		t.Fatal(err)
	}
	if tok, err := LoadFor(adapter, base); err != nil || !slices.Equal(tok.Ends(), want) {
		t.Errorf("an adapter does not keep its own ends: %v", err)
	}
}
