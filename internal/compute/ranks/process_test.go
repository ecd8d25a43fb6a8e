package ranks

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTurnsGoRoundInOrderWhoeverIsFasterAndPassOverThoseWhoAreDone(t *testing.T) {
	errBroken := errors.New("broken")
	for range 20 {
		var order []int
		err := Alone().Split(4, func(g *Group) error {
			for range []int{1, 3, 0, 2}[g.Rank] {
				time.Sleep(rand.N(200 * time.Microsecond))
				g.InTurn("sum", func() { order = append(order, g.Rank) })
			}
			if g.Rank == 3 {
				return g.Settle(errBroken)
			}
			return g.Barrier()
		})
		if want := []int{0, 1, 3, 1, 3, 1}; !slices.Equal(order, want) || err == nil || err.Error() != "rank 3: broken" {
			t.Fatalf("the turns went %v, want %v; the error is %v", order, want, err)
		}
	}
}
