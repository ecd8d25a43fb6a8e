package alfworld

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMistakes(t *testing.T) {
	g := build(t, flatFile())
	for _, c := range []struct {
		name, played string
		want         Mistakes
	}{
		{"there are none before the first walk", "", Mistakes{}},
		{"the room has no second sinkbasin", "go sinkbasin 1", Mistakes{Place: [][]string{{"go sinkbasin 2"}}}},
		{"the cup goes where the egg should", "go shelf 2",
			Mistakes{Object: [][]string{{"take cup 1", "go trunk 1", "open trunk 1", "put cup 1 in trunk 1"}}}},
		{"the trunk was searched", "go trunk 1|open trunk 1|go sinkbasin 1",
			Mistakes{Place: [][]string{{"go sinkbasin 2"}}, Revisit: [][]string{{"go trunk 1"}}}},
		{"a task with no treatment has no wrong appliance", "go shelf 2|take egg 1", Mistakes{}},
	} {
		e := g.Start()
		for command := range strings.SplitSeq(c.played, "|") {
			step(t, e, command)
		}
		got, err := e.Mistakes()
		must(t, err)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}
