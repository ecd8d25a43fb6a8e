// Package attention measures where a model looks, and changes it, as GoMLX graph functions.
package attention

import (
	. "github.com/gomlx/gomlx/pkg/core/graph"
)

// Mass is the attention that each step pays to each region of its prompt, shaped [steps, heads, numRegions].
//
//   - probs [heads, queries, keys] are attention probabilities, after the softmax.
//   - queries [steps, queries] weighs the positions that predict each step's action: 1/n on each of n gives their mean.
//   - regions [steps, keys] holds each key's region as that step sees it, or -1 for none.
//
// Mass is linear in probs, so blocks of queries or of keys can be measured apart and added.
func Mass(probs, queries, regions *Node, numRegions int) *Node {
	return Einsum("shk,skr->shr", ByKey(probs, queries), OneHot(regions, numRegions, probs.DType()))
}

// ByKey is the attention that each step pays to each key, shaped [steps, heads, keys]. Its inputs are those of [Mass].
func ByKey(probs, queries *Node) *Node {
	return Einsum("sq,hqk->shk", queries, probs)
}

// Bias adds bias [keys] to attention logits [..., keys], after their scaling and before the softmax.
// -Inf knocks a key out, and b multiplies the odds of attending to it by exp(b).
//
// A query all of whose keys are masked or knocked out has only -Inf left, of which a plain softmax makes NaN.
func Bias(logits, bias *Node) *Node {
	return Add(logits, ExpandLeftToRank(ConvertDType(bias, logits.DType()), logits.Rank()))
}
