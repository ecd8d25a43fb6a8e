package model

import (
	"errors"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// hiddenStage maps the last layer's output to what the head reads.
func hiddenStage(c Config) *stage {
	s := &stage{name: "hidden", differentiable: 1}
	s.uses(normWeights("model.norm", c.width))
	s.build = func(b *builder, in []*Node) []*Node { return []*Node{b.rmsNorm("model.norm", in[0])} }
	return s
}

// Hidden returns the final hidden state that predicts each target, as transformers' last_hidden_state has it. The pass must be open.
func (p *Pass) Hidden() (states [][]float32, err error) {
	defer device.Recover(&err)
	if p.layers == nil {
		return nil, errors.New("model: Hidden needs an open pass, made with Want.Backward")
	}
	m, width := p.model, p.model.config.width
	states = make([][]float32, len(p.LogProbs))
	for _, r := range p.rows {
		out := m.forward(hiddenStage(m.config), "", r.hidden)
		values := device.Download[float32](m.device, out[0])
		device.Free(out...)
		for row, i := range r.targets {
			states[i] = values[row*width : (row+1)*width]
		}
	}
	return states, nil
}

// BackwardHidden is [Pass.Backward] for the cotangents of [Pass.Hidden].
func (p *Pass) BackwardHidden(cotangents [][]float32, grads Tensors) (err error) {
	defer device.Recover(&err)
	if p.layers == nil || len(cotangents) != len(p.LogProbs) {
		return errors.New("model: BackwardHidden needs an open pass, made with Want.Backward, and a cotangent for each target")
	}
	m, width := p.model, p.model.config.width
	p.backward(slices.Repeat([]float32{1}, len(cotangents)), func(r rows, _ []float32) device.Array {
		values := make([]float32, m.headRows()*width)
		for row, i := range r.targets {
			copy(values[row*width:], cotangents[i])
		}
		dStates := device.Upload(m.device, values, m.headRows(), width)
		defer device.Free(dStates)
		return m.backward(hiddenStage(m.config), "", []device.Array{r.hidden}, nil, []device.Array{dStates}, grads)[0]
	}, grads)
	return nil
}
