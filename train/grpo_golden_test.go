package train

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"os"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/losses"
)

type grpoGolden struct {
	Episodes []struct {
		Prompt, Completion, Mask []int32
		Reward                   *float64
	}
	Cases map[string]struct {
		golden.Case
		Advantages []float64
		Rewards    map[string]float64
	}
}

func readGRPOGolden(t *testing.T) (g grpoGolden) {
	check(t, json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "grpo.json"))), &g))
	return g
}

func (g grpoGolden) samples(advantages []float64) (samples []*sample) {
	for i, e := range g.Episodes {
		sequence := &data.Sequence{IDs: append(e.Prompt, e.Completion...)}
		for j, written := range e.Mask {
			if at := len(e.Prompt) + j; written == 1 {
				sequence.Steps = append(sequence.Steps, data.Step{Trained: data.Span{Start: at, End: at + 1}})
			}
		}
		samples = append(samples, &sample{Sample: &rollout.Sample{
			Episode: i, Advantage: float32(advantages[i]), Sequences: []*data.Sequence{sequence}, Drawn: make([]float32,
				len(sequence.Steps)),
		}})
	}
	return samples
}

// fixedRollouts is GRPO with the same samples at every update.
type fixedRollouts struct {
	*grpo
	samples []*sample
}

func (m fixedRollouts) update(ctx context.Context) (map[string]float64, error) {
	return m.step(batchResult{metrics: golden.Must(m.differentiate(ctx, m.samples))})
}

func TestGRPOEqualsTRLOnFixedRollouts(t *testing.T) {
	t.Parallel()
	g := readGRPOGolden(t)
	var rewards []float64
	for _, e := range g.Episodes {
		if rewards = append(rewards, math.NaN()); e.Reward != nil {
			rewards[len(rewards)-1] = *e.Reward
		}
	}
	for name, c := range g.Cases {
		t.Run(name, func(t *testing.T) {
			job := newGRPOJob(t, overridesOf(c.Config)...)
			advantages, even := losses.Advantages(rewards, job.GRPO.NumGenerations, job.GRPO.ScaleRewards)
			for i, want := range c.Advantages {
				golden.Near(t, "an advantage", advantages[i], want, 1e-6)
			}
			golden.Near(t, "frac_reward_zero_std", float64(even)/float64(len(rewards)), c.Rewards["frac_reward_zero_std"], 1e-6)

			s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
			defer s.close()
			s.method = fixedRollouts{s.method.(*grpo), g.samples(advantages)}
			check(t, s.loop(t.Context()))
			compareLines(t, golden.Must(golden.Metrics(job.OutputDir)), c.Updates, 1e-4)
		})
	}
}

func TestEachUpdateDividesByItsOwnTokens(t *testing.T) {
	t.Parallel()
	g := readGRPOGolden(t)
	s := golden.Must(openSession(t.Context(), ranks.Alone(), newGRPOJob(t), options{log: io.Discard}))
	defer s.close()
	samples := g.samples(g.Cases["no KL"].Advantages)
	for _, update := range [][]*sample{samples, samples[:6], samples[6:]} {
		// Before the weights move the ratio is 1, so the loss is minus the tokens' mean advantage.
		var sum, tokens float64
		for _, s := range update {
			sum, tokens = sum-float64(s.Advantage)*float64(len(s.Drawn)), tokens+float64(len(s.Drawn))
		}
		metrics := golden.Must(s.method.(*grpo).differentiate(t.Context(), update))
		golden.Near(t, "the loss", metrics["loss"], sum/tokens, 1e-6)
	}
}

// A rank that is stopped inside an update saves the reference's scores of its own share, and fewer ranks may resume from that.
func TestAnUpdateWithSomeReferenceScoresFindsTheRest(t *testing.T) {
	t.Parallel()
	g := readGRPOGolden(t)
	s := golden.Must(openSession(t.Context(), ranks.Alone(), newGRPOJob(t, "beta=0.1"), options{log: io.Discard}))
	defer s.close()
	samples := g.samples(g.Cases["no KL"].Advantages)
	o := s.method.(*grpo)
	whole := golden.Must(o.differentiate(t.Context(), samples))
	for _, other := range samples[4:] {
		other.Reference = nil
	}
	resumed := golden.Must(o.differentiate(t.Context(), samples))
	if resumed["kl"] != 0 || resumed["loss"] != whole["loss"] {
		t.Errorf("KL %g and loss %g, want 0 at the reference's weights and %g", resumed["kl"], resumed["loss"], whole["loss"])
	}
}

func TestAGroupIsOneTreeAndSamplesWithNoGradientAreInNone(t *testing.T) {
	t.Parallel()
	g := readGRPOGolden(t)
	s := golden.Must(openSession(t.Context(), ranks.Alone(), newGRPOJob(t), options{log: io.Discard}))
	defer s.close()
	batches, want := s.method.(*grpo).microBatches(g.samples(g.Cases["no KL"].Advantages)), 0
	for _, i := range []int{0, 1, 2, 3, 9, 10, 11} {
		want += len(g.Episodes[i].Completion) - 1 // the last token predicts nothing
	}
	want += len(g.Episodes[0].Prompt) + len(g.Episodes[9].Prompt)
	if got := len(pack(batches[0]).Tokens); len(batches) != 1 || len(batches[0]) != 7 || got != want {
		t.Errorf("%d trees, the first of %d samples and %d tokens; want one of 7 and %d", len(batches), len(batches[0]), got, want)
	}
}
