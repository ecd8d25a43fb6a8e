// Package attention measures where a model looks while it predicts an action.
//
// A step's queries are the positions that predict its action's tokens. The mass of a region of the prompt, such as the task,
// is the sum of the attention probabilities on the region's tokens, averaged over those queries. The regions' masses sum to 1.
//
// [Mass] computes that as a GoMLX graph function, and docs/plugin.md logs it from your own train.Trainer. The rest of the package
// turns masses into the figures that heed logs: [Keys] says where each token is counted, a [Head] adds up one head's mass, from
// the device or on the host, and a [Summary] averages over steps, layers and heads.
package attention

import (
	"fmt"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"
)

// Mass is the attention that each step pays to each region of its prompt, shaped [steps, heads, numRegions], in float32.
//
//   - probs [heads, queries, keys] are attention probabilities, after the softmax.
//   - queries [steps, queries] weighs the positions that predict each step's action: 1/n on each of n gives their mean.
//   - regions [steps, keys] holds each key's region as that step sees it, counted from 0, or -1 for none.
//
// All three may have a batch axis in front, and the result then has it too.
// Mass is linear in probs, so blocks of queries or of keys can be measured apart and added.
// Like GoMLX's own graph functions it panics at a wrong shape, which Exec and Trainer return as an error.
func Mass(probs, queries, regions *Node, numRegions int) *Node {
	p, q, r := probs.Shape().Dimensions, queries.Shape().Dimensions, regions.Shape().Dimensions
	if !fit(p, q, r) {
		panic(fmt.Errorf("attention.Mass: want probs [heads, queries, keys], queries [steps, queries] and regions [steps, keys], "+
			"all with a batch axis in front or none; got %v, %v and %v", p, q, r))
	}
	overQueries, overKeys := "sq,hqk->shk", "shk,skr->shr"
	if len(p) == 4 {
		overQueries, overKeys = "bsq,bhqk->bshk", "bshk,bskr->bshr"
	}
	byKey := Einsum(overQueries, ConvertDType(queries, dtypes.Float32), ConvertDType(probs, dtypes.Float32))
	return Einsum(overKeys, byKey, OneHot(regions, numRegions, dtypes.Float32))
}

func fit(probs, queries, regions []int) bool {
	n := len(probs) - 3 // of batch axes
	if n != 0 && n != 1 || len(queries) != n+2 {
		return false
	}
	batch, steps := probs[:n], queries[n]
	return slices.Equal(queries, slices.Concat(batch, []int{steps, probs[n+1]})) &&
		slices.Equal(regions, slices.Concat(batch, []int{steps, probs[n+2]}))
}
