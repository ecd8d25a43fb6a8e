package stats

// This file draws random numbers that depend on their arguments alone, so that a resumed run has no generator to restore.

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Draw is a random number for one purpose, in one round, for one item. It is a hash, so no release of Go can change it.
func Draw(purpose string, seed uint64, round, item int) uint64 {
	key := []byte(purpose)
	for _, n := range []uint64{seed, uint64(round), uint64(item)} {
		key = binary.LittleEndian.AppendUint64(key, n)
	}
	sum := sha256.Sum256(key)
	return binary.LittleEndian.Uint64(sum[:])
}

// Order returns the numbers from 0 to n-1 in a random order.
func Order(purpose string, seed uint64, round, n int) []int {
	items := make([]int, n)
	for i := range items {
		items[i] = i
	}
	return Shuffle(items, func(i int) uint64 { return Draw(purpose, seed, round, i) })
}

// Uniform turns a random number into a fraction from 0 up to 1.
func Uniform(number uint64) float64 { return float64(number>>11) / (1 << 53) }

// Pick is the item that a random number chooses, or the zero value if there is none.
func Pick[T any](items []T, number uint64) (item T) {
	if len(items) > 0 {
		item = items[number%uint64(len(items))]
	}
	return item
}

// Shuffle returns the items in the order of a random number drawn for each.
func Shuffle[T any](items []T, number func(T) uint64) []T {
	type drawn struct {
		number uint64
		item   int
	}
	order := make([]drawn, len(items))
	for i, item := range items {
		order[i] = drawn{number(item), i}
	}
	slices.SortFunc(order, func(a, b drawn) int { return cmp.Or(cmp.Compare(a.number, b.number), a.item-b.item) })
	shuffled := make([]T, len(items))
	for i, d := range order {
		shuffled[i] = items[d.item]
	}
	return shuffled
}
