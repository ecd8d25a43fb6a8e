package xla

import "testing"

func TestEachLocalRankGetsItsOwnGPU(t *testing.T) {
	for _, c := range []struct {
		local, reachable, each int
		visible, want          string
		refused                bool
	}{
		{local: 3, reachable: 0},
		{local: 3, reachable: 8, want: "3"},
		{local: 1, reachable: 8, visible: "4, 6", want: "6"},
		{local: 3, reachable: 8, visible: "5"}, // as srun --gpus-per-task=1 leaves it
		{local: 2, reachable: 2, refused: true},
		{local: 1, reachable: 8, each: 4, want: "4,5,6,7"},
		{local: 1, reachable: 8, each: 2, visible: "2,3"},
		{local: 1, reachable: 8, each: 2, visible: "0,1,2,-1,3", refused: true},
	} {
		if got, err := gpusOf(c.local, max(c.each, 1), namesOf(c.reachable, c.visible)); got != c.want || (err != nil) != c.refused {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
