package model

import (
	"slices"
	"testing"

	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/testkit/golden"
)

func loadFrozen(t *testing.T, family string) *Model {
	m := golden.Must(golden.Must(Open(golden.Model(family))).Load(t.Context(), xlatest.Device(t), Options{Frozen: true}))
	m.tileSize = 16
	return m
}

// A reference is frozen, and must score as the policy does before the first update.
func TestFrozenWeightsStayInBF16AndLoseNothing(t *testing.T) {
	s := sequence(5, count(10, 20)...)
	onEitherDevice(t, "qwen3", func(t *testing.T, m *Model) {
		frozen := loadFrozen(t, "qwen3")
		frozen.arithmetic = m.arithmetic
		if narrow, wide := bytesHeld(frozen.Weights[embeddingName]), bytesHeld(m.Weights[embeddingName]); 2*narrow != wide {
			t.Errorf("the embedding takes %d bytes frozen, and %d otherwise", narrow, wide)
		}
		if got, want := score(frozen, s), score(m, s); !slices.Equal(got, want) {
			t.Errorf("frozen weights give %v, and the others %v", got, want)
		}
	})
}
