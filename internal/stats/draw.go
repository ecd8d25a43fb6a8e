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
	numbers, order := make([]uint64, n), make([]int, n)
	for i := range order {
		numbers[i], order[i] = Draw(purpose, seed, round, i), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
	return order
}
