//go:build integration

package render_test

import (
	"strings"
	"testing"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/model/tokenizer"
)

func TestSmolLM3sOwnTemplateTrainsAndPlaysCalls(t *testing.T) {
	dir, _, err := hub.Resolve(t.Context(), "HuggingFaceTB/SmolLM3-3B", hub.Options{NoWeights: true})
	check(t, err)
	tok, err := tokenizer.Load(dir)
	check(t, err)
	tok, err = tok.With(tokenizer.WithTools, "")
	check(t, err)
	prompt := tok.Decode(checkCallsAtPlay(t, tok)[0].ids)
	if !strings.Contains(prompt, "Today Date: 01 January 2026") || !strings.Contains(prompt, "<tools>\n{'type': 'function'") {
		t.Errorf("the prompt lacks a fixed date, or the template's own list of tools:\n%s", prompt)
	}
}
