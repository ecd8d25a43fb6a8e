package ranks

import (
	"slices"
	"testing"
)

func TestEveryItemFallsToOneRankAndCostsComeOutEven(t *testing.T) {
	costs := []int{1, 9, 2, 8, 3, 3, 4}
	var blocks, shares, loads []int
	for rank := range 3 {
		g, load := &Group{Rank: rank, Size: 3}, 0
		for _, cost := range Share(g, costs, func(cost int) int { return cost }) {
			shares, load = append(shares, cost), load+cost
		}
		blocks, loads = append(blocks, Block(g, costs)...), append(loads, load)
	}
	if slices.Sort(shares); !slices.Equal(blocks, costs) || !slices.Equal(shares, slices.Sorted(slices.Values(costs))) ||
		!slices.Equal(loads, []int{10, 10, 10}) {
		t.Errorf("blocks %v, shares %v, loads %v", blocks, shares, loads)
	}
}
