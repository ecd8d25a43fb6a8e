package train

import (
	"context"
	"math"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// policyObjective is GRPO's loss, from grpo_loss.go.
type policyObjective struct {
	group             *ranks.Group
	device            *device.Device
	job               *configs.Job
	policy, reference *model.Model // the reference is nil when beta is 0
}

// policyTally holds an update's counts, known beforehand, and the sums that are divided by them.
type policyTally struct {
	samples, tokens     int
	loss, kl, low, high float64 // the last two count clipped tokens
	gap, widestGap      float64 // between the sampler's log-probabilities and the trainer's
	compared            float64
}

// weight is what each token of a sample counts for in the update's loss.
func (t *policyTally) weight(g configs.GRPO, s *sample) float32 {
	switch g.LossType {
	case "grpo":
		return 1 / float32(t.samples*len(s.Drawn))
	case "dr_grpo":
		return 1 / float32(t.samples*g.MaxCompletionLength)
	}
	return 1 / float32(t.tokens)
}

func (t *policyTally) metrics(g configs.GRPO) map[string]float64 {
	tokens := float64(max(t.tokens, 1))
	m := map[string]float64{
		"loss": t.loss, "clip_ratio/low_mean": t.low / tokens, "clip_ratio/high_mean": t.high / tokens, "clip_ratio/region_mean": (t.low + t.high) / tokens,
	}
	if g.Beta > 0 {
		m["kl"] = t.kl / tokens
	}
	if t.compared > 0 {
		m["sampling/sampling_logp_difference/mean"], m["sampling/sampling_logp_difference/max"] = t.gap/t.compared, t.widestGap
	}
	return m
}

// accumulate adds the gradient of an update's loss to grads, and returns its metrics.
func (o *policyObjective) accumulate(ctx context.Context, samples []*sample, grads model.Tensors) (map[string]float64, error) {
	t := &policyTally{samples: len(samples)}
	for _, s := range samples {
		t.tokens += len(s.Drawn)
	}
	for _, batch := range o.batches(samples) {
		if err := o.accumulateTree(ctx, batch, t, grads); err != nil {
			return nil, err
		}
	}
	if err := o.group.Add(&t.loss, &t.kl, &t.low, &t.high, &t.gap, &t.compared); err != nil {
		return nil, err
	}
	widest, err := ranks.Gather(o.group, t.widestGap)
	if t.widestGap = slices.Max(widest); err != nil {
		return nil, err
	}
	return t.metrics(o.job.GRPO), o.shareScores(samples)
}

// shareScores gives every rank the log-probabilities that the others found, so that any of them can train on a sample again.
func (o *policyObjective) shareScores(samples []*sample) error {
	type scores struct{ Old, Reference []float32 }
	mine := make([]scores, len(samples))
	for i, s := range samples {
		mine[i] = scores{s.Old, s.Reference}
	}
	all, err := ranks.Gather(o.group, mine)
	for _, theirs := range all {
		for i, found := range theirs {
			if found.Old != nil {
				samples[i].Old = found.Old
			}
			if found.Reference != nil {
				samples[i].Reference = found.Reference
			}
		}
	}
	return err
}

func (o *policyObjective) accumulateTree(ctx context.Context, samples []*sample, t *policyTally, grads model.Tensors) error {
	tree, want := o.layOut(samples)
	// After a resume on fewer ranks, only some may have been scored.
	if o.reference != nil && slices.ContainsFunc(samples, func(s *sample) bool { return s.Reference == nil }) {
		// The same tree and kernels as the policy's, so equal weights give a KL of exactly 0.
		pass, err := o.reference.Forward(ctx, tree, want)
		if err != nil {
			return err
		}
		deal(pass.LogProbs, samples, func(s *sample, logProbs []float32) { s.Reference = logProbs })
	}
	want.Backward = true
	pass, err := o.policy.Forward(ctx, tree, want)
	if err != nil {
		return err
	}
	defer pass.Close()
	if samples[0].Old == nil {
		deal(pass.LogProbs, samples, func(s *sample, logProbs []float32) {
			if s.Old = logProbs; s.Swap == "" {
				for i, logProb := range logProbs {
					gap := math.Abs(float64(logProb - s.Drawn[i]))
					t.gap, t.widestGap, t.compared = t.gap+gap, max(t.widestGap, gap), t.compared+1
				}
			}
		})
	}
	cotangents, err := o.differentiate(pass.LogProbs, samples, t)
	if err != nil {
		return err
	}
	return pass.Backward(cotangents, grads)
}

// scoreOld keeps the samples' log-probabilities under the weights as they are.
func (o *policyObjective) scoreOld(ctx context.Context, samples []*sample) error {
	for _, batch := range o.batches(samples) {
		tree, want := o.layOut(batch)
		pass, err := o.policy.Forward(ctx, tree, want)
		if err != nil {
			return err
		}
		deal(pass.LogProbs, batch, func(s *sample, logProbs []float32) { s.Old = logProbs })
	}
	return o.shareScores(samples)
}

// deal hands each sample its part of a tree's values.
func deal(values []float32, samples []*sample, take func(*sample, []float32)) {
	for _, s := range samples {
		take(s, values[:len(s.Drawn)])
		values = values[len(s.Drawn):]
	}
}

func sequencesOf(samples []*sample) (sequences []*data.Sequence) {
	for _, s := range samples {
		sequences = append(sequences, s.Sequences...)
	}
	return sequences
}

func pack(samples []*sample) *data.Tree { return data.Pack(sequencesOf(samples)) }

// layOut returns the samples' tree, and what scores it under the distribution that they were drawn from.
func (o *policyObjective) layOut(samples []*sample) (*data.Tree, model.Want) {
	want := model.Want{Temperature: o.job.GRPO.Temperature}
	for _, s := range samples {
		want.Allowed = append(want.Allowed, s.Allowed...)
	}
	return pack(samples), want
}

// batches parts into trees this rank's share of the samples that can give a gradient. A group is one tree, and small groups share one
// while its activations are all kept. Only a group that would take several times that memory is divided.
func (o *policyObjective) batches(samples []*sample) (batches [][]*sample) {
	g, capacity, size := o.job.GRPO, o.policy.Capacity(), 0
	var add func(group []*sample)
	add = func(group []*sample) {
		switch tokens := len(pack(group).Tokens); {
		case tokens > 4*capacity && len(group) > 1:
			add(group[:len(group)/2])
			add(group[len(group)/2:])
		case batches == nil || size+tokens > capacity:
			batches, size = append(batches, slices.Clip(group)), tokens
		default:
			batches[len(batches)-1], size = append(batches[len(batches)-1], group...), size+tokens
		}
	}
	samples = slices.DeleteFunc(slices.Clone(samples), func(s *sample) bool { return len(s.Drawn) == 0 || s.Advantage == 0 && g.Beta == 0 })
	groups := groupsOf(samples, g.NumGenerations)
	if len(groups) < o.group.Size { // better to compute a prompt twice than to leave ranks idle
		groups = groupsOf(samples, 1)
	}
	for _, group := range ranks.Share(o.group, groups, func(group []*sample) int { return length(sequencesOf(group)) }) {
		add(group)
	}
	return batches
}

// groupsOf parts samples into those of each run of that many episodes.
func groupsOf(samples []*sample, episodes int) (groups [][]*sample) {
	for len(samples) > 0 {
		n := 1
		for n < len(samples) && samples[n].Episode/episodes == samples[0].Episode/episodes {
			n++
		}
		groups, samples = append(groups, samples[:n]), samples[n:]
	}
	return groups
}

// policyKernel is what the loss's graph depends on.
type policyKernel struct {
	low, high, beta float64
	corrected       bool
}

// differentiate adds one tree's terms to the tally, and returns the loss's derivative by each log-probability.
func (o *policyObjective) differentiate(logProbs []float32, samples []*sample, t *policyTally) (_ []float32, err error) {
	defer device.Recover(&err)
	g := o.job.GRPO
	kernel := policyKernel{g.Epsilon, g.Epsilon, g.Beta, g.BiasCorrectionKL}
	if g.EpsilonHigh != nil {
		kernel.high = *g.EpsilonHigh
	}
	var old, reference, advantages, weights []float32
	for _, s := range samples {
		old, reference = append(old, s.Old...), append(reference, s.Reference...)
		advantages = append(advantages, slices.Repeat([]float32{s.Advantage}, len(s.Old))...)
		weights = append(weights, slices.Repeat([]float32{t.weight(g, s)}, len(s.Old))...)
	}
	var in []device.Array
	size := paddedSize(len(logProbs))
	for _, values := range [][]float32{logProbs, old, reference, advantages, weights} {
		in = append(in, uploadPadded(o.device, values, size, 0)) // zeros add nothing to any sum
	}
	out := o.device.Run(kernel, kernel.build, in...)
	defer device.Free(append(in, out...)...)

	for i, sum := range []*float64{&t.loss, &t.kl, &t.low, &t.high} {
		*sum += float64(device.Download[float32](o.device, out[1+i])[0])
	}
	return device.Download[float32](o.device, out[0])[:len(logProbs)], nil
}

func (k policyKernel) build(in []*Node) []*Node {
	logProbs, old, reference, advantages, weights := in[0], in[1], in[2], in[3], in[4]
	ratio := policyRatio(logProbs, old)
	terms, clipped := clippedLoss(ratio, advantages, k.low, k.high)
	kl := ZerosLike(terms)
	if k.beta > 0 {
		if kl = divergence(logProbs, reference); k.corrected {
			kl = Mul(kl, ratio)
		}
		terms = Add(terms, MulScalar(kl, k.beta))
	}
	loss := ReduceAllSum(Mul(terms, weights))
	count := func(side *Node) *Node { return MaskedReduceAllSum(OnesLike(ratio), LogicalAnd(clipped, side)) }
	return []*Node{Gradient(loss, logProbs)[0], loss, ReduceAllSum(kl), count(IsNegative(advantages)), count(IsPositive(advantages))}
}
