package losses

import (
	"math"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/stats"
)

// Advantages returns (reward - its group's mean) / (standard deviation + 1e-4), for groups of that size which lie one after the other.
// scale says whose sample deviation that is: the "group"'s, the "batch"'s, or "none". A NaN reward is no part of any mean,
// and its advantage is 0. zeroStd counts the rewards whose deviation, the group's if scale is "none", is 0.
func Advantages(rewards []float64, size int, scale string) (advantages []float64, zeroStd int) {
	_, overall := stats.MeanStd(rewards)
	for group := range slices.Chunk(rewards, size) {
		mean, std := stats.MeanStd(group)
		if scale == "batch" {
			std = overall
		}
		if std == 0 {
			zeroStd += len(group)
		}
		for _, reward := range group {
			a := reward - mean
			if scale != "none" {
				a /= std + 1e-4
			}
			if math.IsNaN(a) {
				a = 0
			}
			advantages = append(advantages, a)
		}
	}
	return advantages, zeroStd
}

// GRPO is the objective of Group Relative Policy Optimization, with TRL's names for its settings. With r a token's probability
// over its probability when it was sampled, and A its episode's advantage, the token's loss is
//
//	-min(r A, clip(r, 1 - Epsilon, 1 + EpsilonHigh) A) + Beta r KL
//	KL = exp(d) - d - 1, with d = log p_ref - log p
//
// As in TRL, r multiplies the KL if BiasCorrectionKL is set, and is differentiated there too. The paper (arXiv 2402.03300) has no such
// factor. Task perturbation needs no term of its own: it changes the prompts under which all three log-probabilities are found.
type GRPO struct {
	Epsilon, EpsilonHigh float64
	Beta                 float64
	BiasCorrectionKL     bool

	LossType            string // dapo, grpo or dr_grpo: see [GRPO.TokenWeight]
	MaxCompletionLength int    // for dr_grpo
}

// TokenWeight is what each token of a sample counts for in the loss of an update that has so many samples and tokens.
func (o GRPO) TokenWeight(sampleTokens, samples, tokens int) float32 {
	switch o.LossType {
	case "grpo": // a mean of the samples' means
		return 1 / float32(samples*sampleTokens)
	case "dr_grpo": // as if every sample were as long as it may be
		return 1 / float32(samples*o.MaxCompletionLength)
	}
	return 1 / float32(tokens)
}

// GRPOInputs describe one batch of an update, with an entry in each for every token. A token that is 0 in all adds nothing to any sum.
type GRPOInputs struct {
	LogProbs   *Node
	Old        *Node // the log-probabilities under the weights that sampled the token
	Reference  *Node // and under the frozen model; it is not read if Beta is 0
	Advantages *Node
	Weights    *Node // from [GRPO.TokenWeight]
}

// GRPOTerms are one batch's part of the update's loss, and the sums over its tokens that are logged.
type GRPOTerms struct {
	Loss, KL                *Node
	ClippedLow, ClippedHigh *Node // counts of the tokens whose gradient the clip holds at 0
}

// Terms computes the objective for one batch.
func (o GRPO) Terms(in GRPOInputs) GRPOTerms {
	ratio := Exp(Sub(in.LogProbs, StopGradient(in.Old)))

	// The min picks the clipped term just where the ratio has already moved that far in the advantage's direction.
	bound := Where(IsPositive(in.Advantages), ConstAs(ratio, 1+o.EpsilonHigh), ConstAs(ratio, 1-o.Epsilon))
	clipped := IsPositive(Mul(Sub(ratio, bound), in.Advantages))
	perToken := Neg(Mul(Where(clipped, bound, ratio), in.Advantages))

	kl := ZerosLike(perToken)
	if o.Beta > 0 {
		d := Sub(StopGradient(in.Reference), in.LogProbs)
		if kl = AddScalar(Sub(Exp(d), d), -1); o.BiasCorrectionKL {
			kl = Mul(kl, ratio)
		}
		perToken = Add(perToken, MulScalar(kl, o.Beta))
	}

	countClipped := func(side *Node) *Node { return MaskedReduceAllSum(OnesLike(ratio), LogicalAnd(clipped, side)) }
	return GRPOTerms{
		Loss:        ReduceAllSum(Mul(perToken, in.Weights)),
		KL:          ReduceAllSum(kl),
		ClippedLow:  countClipped(IsNegative(in.Advantages)),
		ClippedHigh: countClipped(IsPositive(in.Advantages)),
	}
}
