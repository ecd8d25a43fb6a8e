package train

import (
	"context"
	"iter"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// This file lays GRPO's samples out as prefix trees, and parts them among the ranks.

// shareScores gives every rank the log-probabilities that the others found, so that any of them can train on a sample again.
func (m *grpo) shareScores(samples []*sample) error {
	type found struct{ Old, Reference []float32 }
	mine := make([]found, len(samples))
	for i, s := range samples {
		mine[i] = found{s.Old, s.Reference}
	}
	all, err := ranks.Gather(m.group, mine)
	for _, theirs := range all {
		for i, their := range theirs {
			if their.Old != nil {
				samples[i].Old = their.Old
			}
			if their.Reference != nil {
				samples[i].Reference = their.Reference
			}
		}
	}
	return err
}

// scoreOld keeps the samples' log-probabilities under the weights as they are.
func (m *grpo) scoreOld(ctx context.Context, samples []*sample) error {
	for _, batch := range m.microBatches(samples) {
		tree, want := m.packSamples(batch)
		pass, err := m.policy.Forward(ctx, tree, want)
		if err != nil {
			return err
		}
		for s, logProbs := range bySample(batch, pass.LogProbs) {
			s.Old = logProbs
		}
	}
	return m.shareScores(samples)
}

// bySample yields each sample with its part of a tree's values.
func bySample(samples []*sample, values []float32) iter.Seq2[*sample, []float32] {
	return func(yield func(*sample, []float32) bool) {
		for _, s := range samples {
			if !yield(s, values[:len(s.Drawn)]) {
				return
			}
			values = values[len(s.Drawn):]
		}
	}
}

// length counts the sequences' tokens, with no regard to what they share.
func length(sequences []*data.Sequence) (n int) {
	for _, s := range sequences {
		n += len(s.IDs)
	}
	return n
}

func sequencesOf(samples []*sample) (sequences []*data.Sequence) {
	for _, s := range samples {
		sequences = append(sequences, s.Sequences...)
	}
	return sequences
}

func pack(samples []*sample) *data.Tree { return data.Pack(sequencesOf(samples)) }

// packSamples returns the samples' tree, and what scores it under the distribution that they were drawn from.
func (m *grpo) packSamples(samples []*sample) (*data.Tree, model.Want) {
	want := model.Want{Temperature: m.job.GRPO.Temperature}
	for _, s := range samples {
		want.Allowed = append(want.Allowed, s.Allowed...)
	}
	return pack(samples), want
}

// microBatches parts into trees this rank's share of the samples that can give a gradient. A group is one tree, and small groups share
// one while its activations are all kept. Only a group that would take several times that memory is divided.
func (m *grpo) microBatches(samples []*sample) (batches [][]*sample) {
	g, capacity, size := m.job.GRPO, m.policy.Capacity(), 0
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
	if len(groups) < m.group.Size { // better to compute a prompt twice than to leave ranks idle
		groups = groupsOf(samples, 1)
	}
	for _, group := range ranks.Share(m.group, groups, func(group []*sample) int { return length(sequencesOf(group)) }) {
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
