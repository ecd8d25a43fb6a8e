package train

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/losses"
)

// grpo is reinforcement learning: it plays a round of episodes, and takes one or more updates on them under the objective [losses.GRPO].
type grpo struct {
	*session
	objective losses.GRPO
	source    *rollout.Source
	scorer    *reward.Scorer
	tasks     *rollout.Pool
	probe     *probe.Set      // once it is loaded
	round     *round          // that the next update belongs to, if that is not its first
	said      map[string]bool // the notices that are given only once

	unscored, unswapped idleness
}

func newGRPO(s *session) *grpo {
	in, g := s.inputs, s.job.GRPO
	return &grpo{
		session: s, source: in.Rollouts, scorer: in.Scorer, tasks: in.Rollouts.Pool(), probe: in.ProbeSet, said: map[string]bool{},
		objective: losses.GRPO{
			Epsilon: g.Epsilon, EpsilonHigh: *cmp.Or(g.EpsilonHigh, &g.Epsilon), Beta: g.Beta, BiasCorrectionKL: g.BiasCorrectionKL,
			LossType: g.LossType, MaxCompletionLength: g.MaxCompletionLength,
		},
	}
}

// update takes one step of GRPO.
func (m *grpo) update(ctx context.Context) (_ map[string]float64, err error) {
	// The batch is a part of the round: episodes that the model has played, with their advantages, some under a swapped task.
	r, result := m.round, batchResult{}
	if m.state.Step%m.stepsPerRound() == 0 {
		if r, err = m.play(ctx); err != nil {
			return nil, err
		}
		// The first update finds its own old log-probabilities. Later ones would find the weights changed.
		if err := m.scoreOld(ctx, slices.Concat(r.Updates[1:]...)); err != nil {
			return nil, err
		}
		result.tokens = r.tokens()
	}
	samples := r.Updates[m.state.Step%len(r.Updates)]

	// Forward, loss and backward.
	if err := m.beginUpdate(); err != nil {
		return nil, err
	}
	if result.metrics, err = m.differentiate(ctx, samples); err != nil {
		return nil, err
	}
	maps.Copy(result.metrics, r.Metrics)

	// The optimiser's step, unless the reward program has meanwhile shown that its answers were out of order.
	if _, err := m.scorer.Score(ctx, nil); errors.Is(err, reward.ErrMisaligned) {
		return nil, err
	}
	m.round, result.rows = r, r.Games
	return m.step(result)
}

// differentiate finds the gradient of an update's loss, one prefix tree at a time, and returns the update's metrics.
func (m *grpo) differentiate(ctx context.Context, samples []*sample) (map[string]float64, error) {
	t := &grpoTally{samples: len(samples)}
	for _, s := range samples {
		t.tokens += len(s.Drawn)
	}
	err := accumulate(m.gradient, m.microBatches(samples), func(batch []*sample, grads model.Tensors) error {
		tree, want := m.packSamples(batch)
		// After a resume on fewer ranks, only some may have been scored by the reference.
		withReference := m.reference != nil && slices.ContainsFunc(batch, func(s *sample) bool { return s.Reference == nil })
		return m.backpropagate(ctx, tree, want, withReference, grads, func(scored scores) lossGraph {
			// A sample keeps the scores of its first update for the rest of the round.
			if withReference {
				for s, logProbs := range bySample(batch, scored.reference) {
					s.Reference = logProbs
				}
			}
			if batch[0].Old == nil {
				for s, logProbs := range bySample(batch, scored.logProbs) {
					s.Old = logProbs
					t.compareWithSampler(s)
				}
			}
			return m.loss(scored.logProbs, batch, t)
		})
	})
	if err != nil {
		return nil, err
	}
	if err := t.addRanks(m.group); err != nil {
		return nil, err
	}
	return m.metrics(t), m.shareScores(samples)
}

// loss gives the objective its inputs for one tree, and has its sums added to the tally.
func (m *grpo) loss(logProbs []float32, batch []*sample, t *grpoTally) lossGraph {
	var old, reference, advantages, weights []float32
	for _, s := range batch {
		n := len(s.Drawn)
		old, reference = append(old, s.Old...), append(reference, s.Reference...)
		advantages = append(advantages, slices.Repeat([]float32{s.Advantage}, n)...)
		weights = append(weights, slices.Repeat([]float32{m.objective.TokenWeight(n, t.samples, t.tokens)}, n)...)
	}
	var in losses.GRPOInputs
	var terms losses.GRPOTerms
	size := paddedSize(len(logProbs))
	return lossGraph{
		settings: m.objective,
		inputs: []input{
			vector(&in.LogProbs, logProbs, size, 0),
			vector(&in.Old, old, size, 0),
			vector(&in.Reference, reference, size, 0),
			vector(&in.Advantages, advantages, size, 0),
			vector(&in.Weights, weights, size, 0),
		},
		build: func() *Node { terms = m.objective.Terms(in); return terms.Loss },
		sums:  []sum{{&terms.Loss, &t.loss}, {&terms.KL, &t.kl}, {&terms.ClippedLow, &t.low}, {&terms.ClippedHigh, &t.high}},
	}
}

// grpoTally holds an update's counts, which are known beforehand, and the sums that are divided by them.
type grpoTally struct {
	samples, tokens int

	loss, kl                 float64
	low, high                float64 // counts of clipped tokens
	gap, widestGap, compared float64 // between the sampler's log-probabilities and the trainer's, over so many tokens
}

func (t *grpoTally) compareWithSampler(s *sample) {
	if s.Swap != "" { // it was drawn under another prompt
		return
	}
	for i, logProb := range s.Old {
		gap := math.Abs(float64(logProb - s.Drawn[i]))
		t.gap, t.widestGap, t.compared = t.gap+gap, max(t.widestGap, gap), t.compared+1
	}
}

// addRanks makes this rank's tally that of all.
func (t *grpoTally) addRanks(group *ranks.Group) error {
	if err := group.Add(&t.loss, &t.kl, &t.low, &t.high, &t.gap, &t.compared); err != nil {
		return err
	}
	widest, err := ranks.Gather(group, t.widestGap)
	t.widestGap = slices.Max(widest)
	return err
}

// metrics are the tally's means, under TRL's names.
func (m *grpo) metrics(t *grpoTally) map[string]float64 {
	tokens := float64(max(t.tokens, 1))
	means := map[string]float64{
		"loss":                   t.loss,
		"clip_ratio/low_mean":    t.low / tokens,
		"clip_ratio/high_mean":   t.high / tokens,
		"clip_ratio/region_mean": (t.low + t.high) / tokens,
	}
	if m.objective.Beta > 0 {
		means["kl"] = t.kl / tokens
	}
	if t.compared > 0 {
		means["sampling/sampling_logp_difference/mean"] = t.gap / t.compared
		means["sampling/sampling_logp_difference/max"] = t.widestGap
	}
	return means
}

func (m *grpo) stepsPerRound() int { return m.source.Options.Updates * m.job.GRPO.NumIterations }
func (m *grpo) stepsPerEpoch() int { return m.source.RoundsPerEpoch() * m.stepsPerRound() }
