package render_test

import (
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
)

func TestTheBoostFollowsASwapAndAddsToAProbesBias(t *testing.T) {
	bothFormats(t, render.Options{TaskBoost: 2}, func(t *testing.T, options render.Options) {
		plan := planned(t, tiny(t, "llama"), episode(t, chat(user(kitchen), assistant("go"))), options)
		for _, swap := range []string{"", "look at the lamp on the far desk.", data.Removal} {
			s := sequences(t, plan, swap)[0]
			s.Bias.Spans, s.Bias.Value = []data.Span{{Start: 0, End: len(s.IDs)}}, 1
			boosted := 0
			for at, bias := range data.Pack([]*data.Sequence{s}).Bias {
				if isTask := s.Regions(0)[at] == data.Task; bias != map[bool]float32{false: 1, true: 3}[isTask] {
					t.Errorf("under %q token %d has a bias of %g", swap, at, bias)
				} else if isTask {
					boosted++
				}
			}
			if (boosted == 0) != (swap == data.Removal) {
				t.Errorf("under %q, %d tokens are boosted", swap, boosted)
			}
		}
	})
}
