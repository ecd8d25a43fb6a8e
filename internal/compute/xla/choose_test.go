package xla

import "testing"

func TestEachLocalRankGetsItsOwnGPU(t *testing.T) {
	for _, c := range []struct {
		local, reachable int
		visible, want    string
		refused          bool
	}{
		{local: 3, reachable: 0},
		{local: 3, reachable: 8, want: "3"},
		{local: 1, reachable: 8, visible: "4, 6", want: "6"},
		{local: 3, reachable: 8, visible: "5"}, // as srun --gpus-per-task=1 leaves it
		{local: 2, reachable: 2, refused: true},
	} {
		if got, err := gpuOf(c.local, c.reachable, c.visible); got != c.want || (err != nil) != c.refused {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
