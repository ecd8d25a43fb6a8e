package rollout

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
)

var houses = sync.OnceValue(func() *play.Set {
	return golden.Must(play.Load(context.Background(), "house:0-59", 0))
})

func load(seed uint64, heldOut ...string) (*Source, error) {
	return NewSource(houses(), nil, Options{
		GRPO: configs.GRPO{NumGenerations: 8}, Seed: seed, UpdateSize: 32, Updates: 1, Neighbours: 10,
		HoldoutColumn: "task_type", HoldoutValues: heldOut, ProbeGames: 32,
	})
}

func names(set []play.Game) (names []string) {
	for _, g := range set {
		names = append(names, g.Name)
	}
	return names
}

func TestAnEpochPlaysNoGameTwiceAndNoneThatIsHeldOutOrProbed(t *testing.T) {
	kind := houses().Games[0].Type
	s, other := golden.Must(load(42, kind)), golden.Must(load(7, kind))
	if len(s.Probe.Games) == 0 || !slices.Equal(names(s.Probe.Games), names(other.Probe.Games)) {
		t.Errorf("the probe's games are %v, and under another seed %v", names(s.Probe.Games), names(other.Probe.Games))
	}
	var epochs [2][]string
	for round := range 2 * s.RoundsPerEpoch() {
		epoch := &epochs[round/s.RoundsPerEpoch()]
		for _, g := range s.Games(round) {
			if g.Type == kind || slices.Contains(*epoch, g.Name) || slices.Contains(names(s.Probe.Games), g.Name) {
				t.Errorf("round %d plays %s", round, g.Name)
			}
			*epoch = append(*epoch, g.Name)
		}
	}
	if len(s.Training.Games)-len(epochs[0]) > 3 || slices.Equal(epochs[0], epochs[1]) ||
		slices.Equal(names(s.Games(0)), names(other.Games(0))) {
		t.Errorf("the epochs of %d games are %v", len(s.Training.Games), epochs)
	}
	for _, swap := range s.Pool().Nearest(s.HeldOut.Games[0].Task) {
		if slices.Contains(Tasks(s.HeldOut), swap) {
			t.Errorf("the held-out task %q may be swapped in", swap)
		}
	}
}

func TestAHoldoutThatMatchesNothingIsNamed(t *testing.T) {
	if _, err := load(42, "cool"); err == nil || !strings.Contains(err.Error(), `nothing has the task_type "cool"`) {
		t.Errorf("got %v", err)
	}
}
