//go:build integration

package perturb

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// webShopGoals returns the shopping instructions that people wrote for WebShop.
func webShopGoals(t testing.TB) []string {
	text, err := os.ReadFile("../../../shared/data/webshop/human_goals.json")
	if err != nil {
		t.Fatal(err)
	}
	var goals []string
	if err := json.Unmarshal(text, &goals); err != nil {
		t.Fatal(err)
	}
	return goals
}

func TestNearestIsExactOnWebShop(t *testing.T) {
	goals := webShopGoals(t)
	x := NewIndex(goals)
	for i := 0; i < len(goals); i += 400 {
		checkExact(t, x, goals, goals[i], 10, 42, func(string) bool { return false })
	}
}

// BenchmarkWebShop joins halves of goals, to have 100,000 of them.
func BenchmarkWebShop(b *testing.B) {
	goals := webShopGoals(b)
	benchmark(b, distinct(100_000, func(rng *rand.Rand) string {
		head, tail := strings.Fields(goals[rng.IntN(len(goals))]), strings.Fields(goals[rng.IntN(len(goals))])
		return strings.Join(append(head[:len(head)/2], tail[len(tail)/2:]...), " ")
	}))
}
