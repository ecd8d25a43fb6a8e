package model

import (
	"slices"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/testkit/golden"
)

func bytesHeld(arrays ...device.Array) (bytes int64) {
	for _, a := range arrays {
		if a != nil {
			bytes += int64(a.Shape().Memory())
		}
	}
	return bytes
}

// A job is refused by this estimate, so it must not exceed what is held.
func TestTheMemoryEstimateIsJustUnderWhatAPassHolds(t *testing.T) {
	const tokens = 60
	for what, m := range map[string]*Model{"llama": load(t, golden.Model("llama")), "qwen3": loadFrozen(t, "qwen3"),
		"gemma3": loadFrozen(t, "gemma3"), "an adapter": loadSource(t, adapted("llama"))} {
		var weights, held int64
		for _, w := range m.Weights {
			weights += bytesHeld(w)
		}
		adapter := 0
		if m.adapter != nil {
			adapter, _, _ = m.config.Adapted(*m.adapter)
		}
		pass := golden.Must(m.Forward(t.Context(), data.Pack([]*data.Sequence{sequence(5, count(10, tokens)...)}), Want{Backward: true}))
		for _, a := range slices.Concat(pass.layers...) {
			held += bytesHeld(slices.Concat([]device.Array{a.x, a.q, a.k, a.v, a.attended, a.logSum}, a.projected, a.mixed)...)
		}
		pass.Close()
		got := m.Memory(Workload{Trained: 1, Beside: adapter, Tokens: tokens})
		kept := got.Activations - m.Memory(Workload{Trained: 1}).Activations // less the logits
		if got.Weights != weights || kept > held || kept < held*8/10 {
			t.Errorf("%s: weights take %d bytes and the pass %d, but the estimates are %d and %d", what, weights, held, got.Weights, kept)
		}
	}
}
