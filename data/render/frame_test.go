package render_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

func TestPlayStopsAtTheEndsOfGenerationConfig(t *testing.T) {
	tok := tiny(t, "qwen2")
	ends, _ := tok.Encode("<|im_end|><|endoftext|>")
	_, dir := retemplated(t, tok, string(tok.Files()["chat_template.jinja"]))
	writeFile(t, dir, "generation_config.json", fmt.Sprintf(`{"eos_token_id": [%d]}`, ends[1]))
	tok, err := tokenizer.Load(dir)
	check(t, err)
	r := render.New(tok, render.Options{})
	var saved struct {
		Ends []int32 `json:"eos_token_id"`
	}
	check(t, json.Unmarshal(r.Files()["generation_config.json"], &saved))
	if !slices.Equal(r.Stop(), ends) || !slices.Equal(saved.Ends, ends) {
		t.Errorf("stops at %v and saves %v, want %v", r.Stop(), saved.Ends, ends)
	}
	d := r.Begin("", 8)
	_, err = d.Show([]data.Message{{Role: "user", Content: "?"}}, nil)
	check(t, err)
	said, _ := tok.Encode("go<|endoftext|>")
	if text, _ := d.Respond(said); text != "go" {
		t.Errorf("read %q", text)
	}
}
