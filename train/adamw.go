package train

import (
	"math"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// adamW is torch.optim.AdamW after clip_grad_norm_, with transformers' rule that norms and biases don't decay.
type adamW struct {
	device         *device.Device
	job            *configs.Job
	mean, variance model.Tensors // the running moments of the gradient, for the weights that this rank updates
	masks          model.Tensors // 1 where such a weight is trained; nil without a weight_mask
}

// globalNorm is the L2 norm of all the gradients together, of which each rank has its own.
func globalNorm(g *ranks.Group, d *device.Device, grads model.Tensors) (_ float64, err error) {
	defer device.Recover(&err)
	var squares []device.Array
	for _, name := range grads.Names() {
		squares = append(squares, d.Run("sum of squares", func(in []*Node) []*Node {
			return []*Node{Reshape(ReduceAllSum(Square(in[0])), 1)}
		}, grads[name])[0])
	}
	defer device.Free(squares...)
	var sum float64
	if squares != nil { // they come down together, since the host waits for each download
		all := d.Run("concatenate", func(in []*Node) []*Node { return []*Node{Concatenate(in, 0)} }, squares...)[0]
		defer device.Free(all)
		for _, x := range device.Download[float32](d, all) {
			sum += float64(x)
		}
	}
	err = g.Add(&sum)
	return math.Sqrt(sum), err
}

// step makes update number t, counted from 1, given the gradients' global norm. It frees the old weights, and returns the new.
// Each weight is replaced on its own, so that the next can take the memory that it leaves.
func (o *adamW) step(weights, grads model.Tensors, norm, rate float64, t int) (updated model.Tensors, err error) {
	defer device.Recover(&err)
	j, clip := o.job, 1.0
	if j.MaxGradNorm > 0 {
		clip = min(1, j.MaxGradNorm/(norm+1e-6))
	}
	var scalars []float32
	for _, x := range []float64{
		clip, 1 - rate*j.WeightDecay, 1 - j.AdamBeta1, j.AdamBeta2, 1 - j.AdamBeta2, j.AdamEpsilon,
		rate / (1 - math.Pow(j.AdamBeta1, float64(t))), math.Sqrt(1 - math.Pow(j.AdamBeta2, float64(t))),
	} {
		scalars = append(scalars, float32(x))
	}
	settings := device.Upload(o.device, scalars, len(scalars))
	defer device.Free(settings)

	updated = model.Tensors{}
	for name, grad := range grads { // a frozen weight has none
		old := []device.Array{weights[name], o.mean[name], o.variance[name]}
		inputs := append([]device.Array{settings, grad}, old...)
		if o.masks != nil {
			inputs = append(inputs, o.masks[name])
		}
		next := o.device.Run("adamw", adamWKernel, inputs...)
		updated[name], o.mean[name], o.variance[name] = next[0], next[1], next[2]
		device.Free(old...)
	}
	return updated, nil
}

func adamWKernel(in []*Node) []*Node {
	setting := func(i int) *Node { return Reshape(Slice(in[0], AxisElem(i))) }
	clip, decay, meanGain, beta, varianceGain := setting(0), setting(1), setting(2), setting(3), setting(4)
	eps, stepSize, correction := setting(5), setting(6), setting(7)
	grad, w, mean, variance := Mul(in[1], clip), in[2], in[3], in[4]

	mean = Add(mean, Mul(meanGain, Sub(grad, mean)))
	variance = Add(Mul(beta, variance), Mul(varianceGain, Square(grad)))
	if w.Rank() > 1 {
		w = Mul(w, decay)
	}
	w = Sub(w, Mul(stepSize, Div(mean, Add(Div(Sqrt(variance), correction), eps))))
	if len(in) > 5 {
		w = Where(IsPositive(in[5]), w, in[2])
	}
	return []*Node{w, mean, variance}
}
