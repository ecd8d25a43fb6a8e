package train

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model"
)

// This file is the two halves of an update that every method shares: [session.backpropagate] finds the gradient of one tree's loss,
// and [session.step] moves the weights by the sum of those.

// scores are what the models made of a tree, with an entry for each of its targets.
type scores struct {
	logProbs  []float32
	likeliest []int32   // the token that the policy would have chosen
	reference []float32 // the reference's log-probabilities, if they were asked for
}

// backpropagate scores a tree, and adds to grads the gradient of the loss that is made of those scores.
func (s *session) backpropagate(
	ctx context.Context, tree *data.Tree, want model.Want, withReference bool, grads model.Tensors, loss func(scores) lossGraph,
) error {
	var scored scores
	if withReference {
		// The same tree and kernels as the policy's, so equal weights give equal bits, and a hinge or a KL of exactly 0.
		pass, err := s.reference.Forward(ctx, tree, want)
		if err != nil {
			return err
		}
		scored.reference = pass.LogProbs
	}
	want.Backward = true
	pass, err := s.policy.Forward(ctx, tree, want)
	if err != nil {
		return err
	}
	defer pass.Close()
	scored.logProbs, scored.likeliest = pass.LogProbs, pass.Likeliest

	cotangents, err := loss(scored).differentiate(s.device)
	if err != nil {
		return err
	}
	return pass.Backward(cotangents[:len(scored.logProbs)], grads)
}

// batchResult is what a method found in one update's batch.
type batchResult struct {
	metrics map[string]float64 // with loss
	tokens  int
	rows    []string // where the batch came from, for messages
}

// errNonFinite marks a stop that left the weights and the optimiser as they were before the step.
var errNonFinite = errors.New("is not finite")

// step has the optimiser apply the update's gradient. It returns the update's metrics, which describe the model before it.
func (s *session) step(batch batchResult) (map[string]float64, error) {
	grads, err := s.gradient.total()
	if err != nil {
		return nil, err
	}
	defer func() { grads.Free(); clear(grads) }()
	if err := s.optimiser.applyMask(grads); err != nil {
		return nil, err
	}
	norm, err := globalNorm(s.group, s.device, grads)
	if err != nil {
		return nil, err
	}
	metrics, rate := batch.metrics, s.schedule.at(s.state.Step)

	if s.diverged = !finite(metrics["loss"] + norm); s.diverged {
		metrics["skipped"] = 1
		err = s.skip(batch.rows, metrics["loss"], norm)
	} else {
		s.state.InARow = 0
		err = s.apply(grads, norm, rate)
	}
	if err != nil {
		return nil, err
	}

	s.state.Step++
	s.state.Tokens += batch.tokens
	s.console.tokens += batch.tokens
	metrics["grad_norm"], metrics["learning_rate"], metrics["num_tokens"] = norm, rate, float64(s.state.Tokens)
	metrics["epoch"] = float64(s.state.Step) / float64(s.method.stepsPerEpoch())
	return metrics, nil
}

// apply has each rank update the weights that it owns, and gives them to all.
func (s *session) apply(grads model.Tensors, norm, rate float64) error {
	updated, err := s.optimiser.step(s.policy.Weights, grads, norm, rate, s.state.Step+1-s.state.Skipped)
	if err != nil {
		return err
	}
	if err := s.shards.spread(updated, s.policy.Weights); err != nil {
		return err
	}
	return s.dropCopies()
}

// skip counts a step that is not finite or, if the job can't go on past it, returns an error that names its rows.
func (s *session) skip(rows []string, loss, norm float64) error {
	const mostInARow = 20 // by then it is the weights that are broken, not the rows
	err := fmt.Errorf("step %d %w (loss %g, gradient norm %g); its batch was %s",
		s.state.Step+1, errNonFinite, loss, norm, strings.Join(rows, "; "))
	if s.job.OnNonFinite != "skip" {
		return err
	}
	if s.state.InARow == mostInARow {
		return fmt.Errorf("the run has diverged: after %d skipped steps in a row, %w", mostInARow, err)
	}
	s.state.Skipped++
	s.state.InARow++
	s.console.notice("skipped: " + err.Error())
	return nil
}
