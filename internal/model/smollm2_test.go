//go:build integration

package model

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestGreedyOutputEqualsTransformersOnSmolLM2(t *testing.T) {
	var g struct {
		MaxTokens     int `json:"max_tokens"`
		Stop          []int32
		Conversations [][]struct{ Prompt, Response []int32 }
	}
	if err := json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "smollm2-greedy.json"))), &g); err != nil {
		t.Fatal(err)
	}
	dir, _, err := hub.Resolve(t.Context(), "HuggingFaceTB/SmolLM2-135M-Instruct", hub.Options{})
	if err != nil {
		t.Fatal(err)
	}
	m := load(t, dir)
	m.tileSize = 256

	requests := []Request{{Cache: &Cache{}}, {Cache: &Cache{}}}
	for turn := range 2 {
		for i := range requests {
			requests[i].Prompt = g.Conversations[i][turn].Prompt
		}
		for i, got := range golden.Must(m.Generate(t.Context(), requests, Sampling{MaxTokens: g.MaxTokens, Stop: g.Stop})) {
			if want := g.Conversations[i][turn].Response; !slices.Equal(got, want) {
				t.Errorf("conversation %d, turn %d: got %v, want %v", i, turn, got, want)
			}
		}
	}
}
