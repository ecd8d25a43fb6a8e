package rollout

import (
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/stats"
)

// Sample is what one advantage applies to: an episode in the conversation format, and a step in the stepwise one.
// A checkpoint may hold it as JSON.
type Sample struct {
	Episode   int              `json:"episode"` // in its round
	Advantage float32          `json:"advantage"`
	Swap      string           `json:"swap,omitempty"` // the task that its prompts show in place of the true one
	Sequences []*data.Sequence `json:"-"`

	// These have an entry for each trained token.
	Drawn   []float32 `json:"drawn"`             // the sampler's log-probability, under the true task
	Allowed [][]int32 `json:"allowed,omitempty"` // nil in free decoding

	first, end int // its steps
}

// Samples returns the round's samples in the order of their episodes, with the task swapped in the job's share of those whose
// advantage is negative. It adds its counts to metrics.
func (r *Round) Samples(tasks *Pool, metrics map[string]float64) (samples []*Sample, err error) {
	for i, e := range r.Episodes {
		if e.Trail == nil {
			continue
		}
		tasks.Add(e.Task)
		size := len(e.Steps)
		if r.options.Stepwise {
			size = 1
		}
		for first := 0; first < len(e.Steps); first += size {
			samples = append(samples, &Sample{Episode: i, Advantage: float32(e.Advantage), first: first, end: first + size})
		}
	}
	if r.options.SwapFraction > 0 {
		r.swap(samples, tasks, metrics)
	}
	own := r.own()
	samples = slices.DeleteFunc(samples, func(s *Sample) bool { return !slices.Contains(own, r.Episodes[s.Episode]) })
	for _, s := range samples {
		if err := r.fill(s); err != nil {
			return nil, fmt.Errorf("%s: %w", r.Episodes[s.Episode].Name, err)
		}
	}
	return ranks.Concat(r.group, samples)
}

// swap rounds the share at random, so that it holds on average however few samples a round has.
func (r *Round) swap(samples []*Sample, tasks *Pool, metrics map[string]float64) {
	seed, negative := r.options.Seed, 0
	var candidates []*Sample
	for _, s := range samples {
		if e := r.Episodes[s.Episode]; s.Advantage < 0 {
			if negative++; e.Task != "" && e.ShowsTask && len(tasks.Nearest(e.Task)) > 0 {
				candidates = append(candidates, s)
			}
		}
	}
	uniform := stats.Uniform(stats.Draw("share", seed, r.number, 0))
	n := int(r.options.SwapFraction*float64(len(candidates)) + uniform)
	for _, i := range stats.Order("swapped", seed, r.number, len(candidates))[:n] {
		choices := tasks.Nearest(r.Episodes[candidates[i].Episode].Task)
		candidates[i].Swap = choices[stats.Draw("swap", seed, r.number, i)%uint64(len(choices))]
	}
	metrics["task_perturbation/negative"], metrics["task_perturbation/swapped"] = float64(negative), float64(n)
	metrics["task_perturbation/unswappable"] = float64(negative - len(candidates))
}

func (r *Round) fill(s *Sample) error {
	e, g := r.Episodes[s.Episode], r.options
	sequences, err := e.Trail.Dialogue.Sequences(s.first, s.end, s.Swap)
	for _, sequence := range sequences {
		sequence = sequence.Only(func(step data.Step) bool { return !g.MaskTruncated || !e.CutOff[step.Index] })
		if sequence == nil {
			continue
		}
		s.Sequences = append(s.Sequences, sequence)
		for _, step := range sequence.Steps {
			response := e.Trail.Responses[step.Index]
			if s.Drawn = append(s.Drawn, response.LogProbs...); g.Decoding != "free" {
				s.Allowed = append(s.Allowed, response.Allowed...)
			}
		}
	}
	return err
}
