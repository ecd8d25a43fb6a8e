package ranks

import (
	"cmp"
	"slices"
)

// Block returns this rank's part of a list. The ranks' blocks, in order, make up the list.
func Block[T any](g *Group, items []T) []T {
	return items[len(items)*g.Rank/g.Size : len(items)*(g.Rank+1)/g.Size]
}

// Concat joins the ranks' blocks.
func Concat[T any](g *Group, block []T) ([]T, error) {
	blocks, err := Gather(g, block)
	return slices.Concat(blocks...), err
}

// Owners gives each item a rank, so that the ranks' costs come out about even: the dearest first, each to the rank with least.
func Owners[T any](g *Group, items []T, cost func(T) int) []int {
	owners := make([]int, len(items))
	if g.Size == 1 {
		return owners
	}
	costs, order, loads := make([]int, len(items)), make([]int, len(items)), make([]int, g.Size)
	for i, item := range items {
		costs[i], order[i] = cost(item), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[b], costs[a]) })
	for _, i := range order {
		owners[i] = slices.Index(loads, slices.Min(loads))
		loads[owners[i]] += costs[i]
	}
	return owners
}

// Share returns the items that [Owners] gives to this rank, in their order.
func Share[T any](g *Group, items []T, cost func(T) int) (mine []T) {
	for i, owner := range Owners(g, items, cost) {
		if owner == g.Rank {
			mine = append(mine, items[i])
		}
	}
	return mine
}

// Each has the ranks work on an item each at a time, and gives every result to take on every rank, in the items' order.
func Each[T, R any](g *Group, items []T, work func(T) (R, error), take func(T, R)) (err error) {
	for wave := range slices.Chunk(items, g.Size) {
		var result R
		if g.Rank < len(wave) {
			if result, err = work(wave[g.Rank]); err != nil {
				return err
			}
		}
		results, err := Gather(g, result)
		if err != nil {
			return err
		}
		for i, item := range wave {
			take(item, results[i])
		}
	}
	return nil
}
