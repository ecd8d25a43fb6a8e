package losses

import (
	"errors"

	. "github.com/gomlx/gomlx/pkg/core/graph"
)

// SFT is the supervised objective, with the task-perturbed NLL of Liu et al. (arXiv 2606.26918) as its regulariser.
// Each step's response is scored under its true task (v) and under a swapped one (p):
//
//	rho   = NLL_p / (NLL_v + Eps)
//	hinge = max(0, floor - log rho)
//	loss  = mean NLL of the responses' tokens + weight * mean hinge of the steps
//
// A model that ignores its task has rho = 1. In the paper the floor is a frozen reference's log rho, so the hinge keeps the model
// from becoming less sensitive than it was. A margin, which is not the paper's, raises that floor, or is the floor on its own.
//
// The paper leaves the details open. Here a step's NLL is a sum over its tokens (for a contrast, the one token at which
// the two actions part), NLL_p is clamped at 1e-12, a hinge under 1e-4 counts as 0, and gradient flows through both NLLs.
type SFT struct {
	Eps float64
}

// SFTInputs describe one batch of an update. The first five have one entry for each token that is scored, under either task.
type SFTInputs struct {
	LogProbs              *Node
	Response, Observation *Node // boolean: which NLL the token is in, if any. Tokens under a swapped task are in neither
	TrueStep, SwappedStep *Node // the step whose NLL_v, or NLL_p, the token is in, or -1
	HasSwap               *Node // boolean, for each step. If it is nil there is no hinge

	// The floor is the greater of these two. Either may be nil.
	Reference *Node // the frozen model's log-probabilities, shaped as LogProbs
	Margin    *Node // a scalar

	// Each term's weight, divided by its count over the whole update: tokens for the NLLs, and steps for the hinge.
	ResponseScale, ObservationScale, HingeScale *Node
}

// SFTTerms are one batch's part of the update's loss, and the sums behind it.
type SFTTerms struct {
	Loss                    *Node
	NLL, ObservationNLL     *Node // over tokens
	Hinge, Active, LogRatio *Node // over the steps that have a swap. Active counts the hinges above 0
}

// Terms computes the objective for one batch.
func (o SFT) Terms(in SFTInputs) SFTTerms {
	t := SFTTerms{NLL: NLL(in.LogProbs, in.Response), ObservationNLL: NLL(in.LogProbs, in.Observation)}
	zero := ZerosLike(t.NLL)
	t.Hinge, t.Active, t.LogRatio = zero, zero, zero
	if in.HasSwap != nil {
		logRatio := o.logRatio(in.LogProbs, in)
		hinges := Hinge(logRatio, o.floor(in))
		t.Hinge = MaskedReduceAllSum(hinges, in.HasSwap)
		t.Active = MaskedReduceAllSum(PositiveIndicator(hinges), in.HasSwap)
		t.LogRatio = MaskedReduceAllSum(logRatio, in.HasSwap)
	}
	t.Loss = Add(Add(Mul(t.NLL, in.ResponseScale), Mul(t.Hinge, in.HingeScale)), Mul(t.ObservationNLL, in.ObservationScale))
	return t
}

func (o SFT) logRatio(logProbs *Node, in SFTInputs) *Node {
	steps := in.HasSwap.Shape().Size()
	return LogRatio(StepNLL(logProbs, in.TrueStep, steps), StepNLL(logProbs, in.SwappedStep, steps), o.Eps)
}

func (o SFT) floor(in SFTInputs) *Node {
	switch {
	case in.Reference == nil && in.Margin == nil:
		panic(errors.New("losses.SFT: the hinge needs a Reference, a Margin or both"))
	case in.Reference == nil:
		return in.Margin
	case in.Margin == nil:
		return o.logRatio(in.Reference, in)
	}
	return Max(o.logRatio(in.Reference, in), in.Margin)
}

const (
	smallestNLL = 1e-12
	// Below this a hinge is taken for rounding between the model's pass and the reference's.
	smallestHinge = 1e-4
)

// LogRatio is log rho for each step: how much less likely its response becomes when the task is swapped.
// eps keeps the ratio of a well-learned step finite; heed trains with 0.01.
func LogRatio(nll, swappedNLL *Node, eps float64) *Node {
	checkSameShape("LogRatio", "nll and swappedNLL", nll, swappedNLL)
	return Sub(Log(MaxScalar(widen(swappedNLL), smallestNLL)), Log(AddScalar(widen(nll), eps)))
}

// Hinge is how far each step's log-ratio lies below its floor, through which no gradient flows.
// The floor is the reference's log-ratio or, with a margin, MaxScalar(that, margin). A scalar floor applies to every step.
func Hinge(logRatio, floor *Node) *Node {
	gap := Sub(StopGradient(widen(floor)), widen(logRatio))
	// Written so that a NaN gap stays NaN, and is seen.
	return Where(LessThan(gap, ConstAs(gap, smallestHinge)), ZerosLike(gap), gap)
}
