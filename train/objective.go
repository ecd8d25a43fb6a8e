package train

import (
	"context"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/losses"
)

// objective is SFT's loss: the responses' NLL, that of any observations that are trained and, for examples with a swap, the hinge of package losses.
type objective struct {
	group             *ranks.Group
	device            *device.Device
	job               *configs.Job
	policy, reference *model.Model // the reference is nil in plain training
}

// tally holds an update's counts, known beforehand, and the sums that are divided by them.
type tally struct {
	read, trained, swapped                int // tokens, trained tokens, and steps with a swap
	nll, correct, hinge, active, logRatio float64

	observed       int // tokens of observations, which are not among the trained
	observationNLL float64
}

func newTally(batch []corpus.Example) *tally {
	t := &tally{}
	for _, e := range batch {
		for _, s := range e.True {
			t.read += s.Steps[len(s.Steps)-1].Trained.End // what follows the last response is never read
			for _, step := range s.Steps {
				if step.Index == data.Observed {
					t.observed += step.Trained.Len()
				} else {
					t.trained += step.Trained.Len()
				}
			}
		}
		for _, s := range e.Swapped {
			t.swapped += len(s.Steps)
		}
	}
	return t
}

// metrics are the tally's means, keyed as in metrics.jsonl.
func (t *tally) metrics(job *configs.Job) map[string]float64 {
	nll := t.nll / float64(t.trained)
	m := map[string]float64{"loss": nll, "nll": nll, "mean_token_accuracy": t.correct / float64(t.trained)}
	if t.observed > 0 {
		m["observation_nll"] = t.observationNLL / float64(t.observed)
		m["loss"] += job.ObservationWeight * m["observation_nll"]
	}
	if weight := job.Perturbation.Weight; weight > 0 {
		steps := float64(max(t.swapped, 1))
		m["loss"] += weight * t.hinge / steps
		m["task_perturbation/loss"], m["task_perturbation/active"] = t.hinge/steps, t.active/steps
	}
	if t.swapped > 0 {
		m["task_perturbation/log_ratio"] = t.logRatio / float64(t.swapped)
	}
	return m
}

// accumulate adds the gradient of the batch's loss to grads. Each term is scaled by its count over
// the whole batch, so how the batch falls to ranks and into trees changes nothing but rounding.
func (o *objective) accumulate(ctx context.Context, batch []corpus.Example, grads model.Tensors) (*tally, error) {
	t := newTally(batch)
	for batch = o.share(batch); len(batch) > 0; {
		n := o.fit(batch)
		if err := o.accumulateTree(ctx, batch[:n], t, grads); err != nil {
			return nil, err
		}
		batch = batch[n:]
	}
	return t, o.group.Add(&t.nll, &t.correct, &t.hinge, &t.active, &t.logRatio, &t.observationNLL)
}

// share is this rank's part of a batch.
func (o *objective) share(batch []corpus.Example) []corpus.Example {
	return ranks.Share(o.group, batch, func(e corpus.Example) int { return length(slices.Concat(e.True, e.Swapped)) })
}

// length counts the sequences' tokens, with no regard to what they share.
func length(sequences []*data.Sequence) (n int) {
	for _, s := range sequences {
		n += len(s.IDs)
	}
	return n
}

// fit is how many of the leading examples go into one tree: a micro-batch, or fewer if their activations wouldn't all be kept.
func (o *objective) fit(batch []corpus.Example) int {
	tokens := 0
	for n, e := range batch {
		tokens += len(data.Pack(slices.Concat(e.True, e.Swapped)).Tokens)
		if n == o.job.BatchSize || n > 0 && tokens > o.policy.Capacity() {
			return n
		}
	}
	return len(batch)
}

func (o *objective) accumulateTree(ctx context.Context, examples []corpus.Example, t *tally, grads model.Tensors) error {
	tree, roles := layOut(examples)
	var reference []float32
	if roles.steps > 0 {
		// The same tree and kernels as the policy's, so equal weights give equal bits and a hinge of exactly 0.
		pass, err := o.reference.Forward(ctx, tree, model.Want{})
		if err != nil {
			return err
		}
		reference = pass.LogProbs
	}
	pass, err := o.policy.Forward(ctx, tree, model.Want{Backward: true})
	if err != nil {
		return err
	}
	defer pass.Close()
	for i, target := range tree.Targets {
		if roles.trained[i] == inNLL && pass.Likeliest[i] == target.Token {
			t.correct++
		}
	}
	cotangents, err := o.differentiate(pass.LogProbs, reference, roles, t)
	if err != nil {
		return err
	}
	return pass.Backward(cotangents, grads)
}

// The NLL that a target is in, if it is in one.
const (
	inNLL = 1 + iota
	inObservationNLL
)

// roles says, for each target of a tree, which terms it enters.
type roles struct {
	trained               []int32 // inNLL, inObservationNLL or 0
	trueStep, swappedStep []int32 // the step whose ratio it enters on that side, or -1
	steps                 int
}

func layOut(examples []corpus.Example) (*data.Tree, roles) {
	var r roles
	var sequences []*data.Sequence
	for _, e := range examples {
		sequences = slices.Concat(sequences, e.True, e.Swapped)
		number := map[int]int32{} // from a step's index in its episode to its number in the tree
		for _, s := range e.Swapped {
			for _, step := range s.Steps {
				number[step.Index] = int32(r.steps)
				r.steps++
			}
		}
		r.add(e.True, number, false)
		r.add(e.Swapped, number, true)
	}
	return data.Pack(sequences), r
}

func (r *roles) add(sequences []*data.Sequence, number map[int]int32, swapped bool) {
	for _, s := range sequences {
		for _, step := range s.Steps {
			for at := step.Trained.Start; at < step.Trained.End; at++ {
				n, ok := number[step.Index]
				if !ok || at < step.Ratio.Start || at >= step.Ratio.End {
					n = -1
				}
				trained, trueStep, swappedStep := int32(inNLL), n, int32(-1)
				if swapped {
					trained, trueStep, swappedStep = 0, -1, n
				} else if step.Index == data.Observed {
					trained = inObservationNLL
				}
				r.trained, r.trueStep, r.swappedStep = append(r.trained, trained), append(r.trueStep, trueStep), append(r.swappedStep, swappedStep)
			}
		}
	}
}

// lossKernel is what the loss's graph depends on.
type lossKernel struct {
	eps, margin float64
	hasMargin   bool
}

// differentiate adds one tree's terms to the tally, and returns the loss's derivative by each log-probability.
func (o *objective) differentiate(logProbs, reference []float32, r roles, t *tally) (_ []float32, err error) {
	defer device.Recover(&err)
	p := o.job.Perturbation
	kernel := lossKernel{eps: p.Eps}
	if p.Margin != nil {
		kernel.margin, kernel.hasMargin = *p.Margin, true
	}
	size := paddedSize(len(logProbs))
	in := []device.Array{
		uploadPadded(o.device, logProbs, size, 0), uploadPadded(o.device, reference, size, 0),
		uploadPadded(o.device, r.trained, size, 0),
		uploadPadded(o.device, r.trueStep, size, -1), uploadPadded(o.device, r.swappedStep, size, -1),
		uploadPadded(o.device, slices.Repeat([]int32{1}, r.steps), size, 0),
		device.Upload(o.device, []float32{1 / float32(t.trained)}),
		device.Upload(o.device, []float32{float32(p.Weight / float64(max(t.swapped, 1)))}),
		device.Upload(o.device, []float32{float32(o.job.ObservationWeight / float64(max(t.observed, 1)))}),
	}
	out := o.device.Run(kernel, kernel.build, in...)
	defer device.Free(append(in, out...)...)

	for i, sum := range []*float64{&t.nll, &t.hinge, &t.active, &t.logRatio, &t.observationNLL} {
		*sum += float64(device.Download[float32](o.device, out[1+i])[0])
	}
	return device.Download[float32](o.device, out[0])[:len(logProbs)], nil
}

func (k lossKernel) build(in []*Node) []*Node {
	logProbs, reference, trained, trueStep, swappedStep, isStep := in[0], in[1], in[2], in[3], in[4], IsPositive(in[5])
	nllScale, hingeScale, observationScale := in[6], in[7], in[8]
	logRatio := func(logProbs *Node) *Node {
		steps := isStep.Shape().Size()
		return losses.LogRatio(losses.StepNLL(logProbs, trueStep, steps), losses.StepNLL(logProbs, swappedStep, steps), k.eps)
	}
	ratio, floor := logRatio(logProbs), logRatio(reference)
	if k.hasMargin {
		floor = MaxScalar(floor, k.margin)
	}
	hinges := losses.Hinge(ratio, floor)
	nllOf := func(role int32) *Node { return losses.NLL(logProbs, Equal(trained, ConstAs(trained, role))) }
	nll, hinge, observationNLL := nllOf(inNLL), MaskedReduceAllSum(hinges, isStep), nllOf(inObservationNLL)
	loss := Add(Add(Mul(nll, nllScale), Mul(hinge, hingeScale)), Mul(observationNLL, observationScale))
	return []*Node{
		Gradient(loss, logProbs)[0],
		nll, hinge, MaskedReduceAllSum(PositiveIndicator(hinges), isStep), MaskedReduceAllSum(ratio, isStep), observationNLL,
	}
}

// paddedSize rounds n up to one of a few sizes, so that there are few compilations.
func paddedSize(n int) int {
	size := 1024
	for size < n {
		size *= 4
	}
	return size
}

func uploadPadded[T float32 | int32](d *device.Device, values []T, size int, fill T) device.Array {
	padded := slices.Repeat([]T{fill}, size)
	copy(padded, values)
	return device.Upload(d, padded, size)
}
