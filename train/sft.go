package train

import (
	"context"
	"io"
	"iter"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/losses"
)

// sft is supervised fine-tuning: each update trains on a batch of recorded episodes, under the objective [losses.SFT].
type sft struct {
	*session
	corpus *corpus.Corpus
}

// update takes one step of SFT.
func (m *sft) update(ctx context.Context) (map[string]float64, error) {
	// The batch holds each episode under its true task and, for the regulariser, under a swapped one.
	// With contrasts it also holds the swapped episode with the action that the swap calls for, and its tie.
	batch, err := ranks.Once(m.group, func() ([]corpus.Example, error) { return m.corpus.Batch(m.state.Step) })
	if err != nil {
		return nil, err
	}
	t := newSFTTally(batch)

	// Forward, loss and backward, for one prefix tree at a time. Each term is divided by its count over the whole batch,
	// so how the batch falls to ranks and into trees changes nothing but rounding.
	if err := m.beginUpdate(); err != nil {
		return nil, err
	}
	err = accumulate(m.gradient, slices.Collect(m.microBatches(batch)), func(examples []corpus.Example, grads model.Tensors) error {
		tree, tokens := packExamples(examples)
		// The reference's scores are not kept from epoch to epoch. They depend by rounding on the rest of the batch,
		// so an exact resume would have to save them all.
		withReference := m.reference != nil && tokens.steps > 0
		return m.backpropagate(ctx, tree, model.Want{}, withReference, grads, func(scored scores) lossGraph {
			t.correct += tokens.countCorrect(tree, scored.likeliest)
			t.tieNLL += tokens.tieNLL(scored.logProbs)
			return m.loss(scored, tokens, t)
		})
	})
	if err != nil {
		return nil, err
	}
	if err := m.group.Add(&t.nll, &t.tieNLL, &t.correct, &t.hinge, &t.active, &t.logRatio, &t.observationNLL); err != nil {
		return nil, err
	}
	result := batchResult{metrics: m.metrics(t), tokens: t.read}
	for _, e := range batch {
		result.rows = append(result.rows, e.Where)
	}
	if m.job.CoINWeight > 0 { // CoIN is a baseline that the paper compares its loss with
		if err := m.addCoIN(ctx, batch, result.metrics); err != nil {
			return nil, err
		}
	}

	// The optimiser's step.
	return m.step(result)
}

// loss gives the objective its inputs for one tree, and has its sums added to the tally. The fields that it
// points to are filled in when the graph is built: see loss_graph.go.
func (m *sft) loss(scored scores, tokens sftTokens, t *sftTally) lossGraph {
	p := m.job.Perturbation
	objective := losses.SFT{Eps: p.Eps}
	var in losses.SFTInputs
	var terms losses.SFTTerms
	size := paddedSize(len(scored.logProbs))
	inputs := []input{
		vector(&in.LogProbs, scored.logProbs, size, 0),
		mask(&in.Response, tokens.response, size),
		mask(&in.Observation, tokens.observation, size),
		scalar(&in.ResponseScale, 1/float32(t.trained)),
		scalar(&in.ObservationScale, float32(m.job.ObservationWeight/float64(max(t.observed, 1)))),
		scalar(&in.HingeScale, float32(p.Weight/float64(max(t.hinged, 1)))),
	}
	if tokens.steps > 0 {
		inputs = append(inputs,
			vector(&in.TrueStep, tokens.trueStep, size, -1),
			vector(&in.SwappedStep, tokens.swappedStep, size, -1),
			mask(&in.HasSwap, slices.Repeat([]bool{true}, tokens.steps), size))
		if scored.reference != nil {
			inputs = append(inputs, vector(&in.Reference, scored.reference, size, 0))
		}
		if p.Margin != nil {
			inputs = append(inputs, scalar(&in.Margin, float32(*p.Margin)))
		}
	}
	return lossGraph{
		settings: objective,
		inputs:   inputs,
		build:    func() *Node { terms = objective.Terms(in); return terms.Loss },
		sums: []sum{
			{&terms.NLL, &t.nll}, {&terms.ObservationNLL, &t.observationNLL},
			{&terms.Hinge, &t.hinge}, {&terms.Active, &t.active}, {&terms.LogRatio, &t.logRatio},
		},
	}
}

// sftTally holds an update's counts, which are known beforehand, and the sums that are divided by them.
type sftTally struct {
	read     int // tokens that the model reads under the true tasks
	trained  int // tokens of responses
	ties     int // those of them that are ties
	observed int // tokens of observations that are trained on
	swapped  int // steps with a swap
	hinged   int // those, and the other steps of an episode with a contrast, whose hinges count as 0

	nll, tieNLL, correct, observationNLL float64
	hinge, active, logRatio              float64
}

func newSFTTally(batch []corpus.Example) *sftTally {
	t := &sftTally{}
	for _, e := range batch {
		for _, s := range e.True {
			t.read += s.Steps[len(s.Steps)-1].Trained.End // what follows the last response is never read
			for _, step := range s.Steps {
				if step.Index == data.Observed {
					t.observed += step.Trained.Len()
				} else {
					t.trained += step.Trained.Len()
					// If a contrast's one hinge stood for a long episode, its gradient would leave little of the NLL's after clipping.
					if e.Contrast != nil {
						t.hinged++
					}
				}
				if step.Tie {
					t.ties++
				}
			}
		}
		for _, s := range e.Swapped {
			t.swapped += len(s.Steps)
			if e.Contrast == nil {
				t.hinged += len(s.Steps)
			}
		}
	}
	return t
}

// metrics are the tally's means, keyed as in metrics.jsonl.
func (m *sft) metrics(t *sftTally) map[string]float64 {
	untied := float64(t.trained - t.ties)
	means := map[string]float64{
		"loss": t.nll / float64(t.trained), "nll": max(t.nll-t.tieNLL, 0) / untied, "mean_token_accuracy": t.correct / untied,
	}
	if t.ties > 0 {
		means["task_perturbation/tie"] = t.tieNLL / float64(t.ties)
	}
	if t.observed > 0 {
		means["observation_nll"] = t.observationNLL / float64(t.observed)
		means["loss"] += m.job.ObservationWeight * means["observation_nll"]
	}
	if weight := m.job.Perturbation.Weight; weight > 0 {
		hinge := t.hinge / float64(max(t.hinged, 1))
		means["loss"] += weight * hinge
		means["task_perturbation/loss"], means["task_perturbation/active"] = hinge, t.active/float64(max(t.swapped, 1))
	}
	if t.swapped > 0 {
		means["task_perturbation/log_ratio"] = t.logRatio / float64(t.swapped)
	}
	return means
}

// microBatches yields this rank's part of a batch, as many examples at a time as go into one tree.
func (m *sft) microBatches(batch []corpus.Example) iter.Seq[[]corpus.Example] {
	return job.MicroBatches(m.group, batch, m.job.BatchSize, m.policy.Capacity())
}

func (m *sft) stepsPerEpoch() int                           { return m.corpus.StepsPerEpoch() }
func (m *sft) probeSet(context.Context) (*probe.Set, error) { return m.inputs.ProbeSet, nil }

// A batch is a function of the seed and the step, so SFT adds nothing to a checkpoint.
func (m *sft) files() map[string]func(io.Writer) error { return nil }
func (m *sft) restore(string) error                    { return nil }
