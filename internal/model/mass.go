package model

import (
	"github.com/heed/heed/attention"
	"github.com/heed/heed/data"
)

// This file lists the steps whose attention a pass measures. Package attention does the sums.

// makeMasses makes room for what [Want.Attention] measures.
func (p *Pass) makeMasses(byNode bool) {
	if byNode {
		p.ByNode = make([]float64, len(p.tree.Tokens))
	}
	for _, sequence := range p.tree.Sequences {
		for range sequence.Steps {
			p.Attention = append(p.Attention, attention.NewStep(p.model.config.layers, p.model.config.heads))
		}
	}
}

// measuredStep is one step of a sequence, in the tree.
type measuredStep struct {
	mass          attention.Step
	sequence      *data.Sequence
	step          int
	path, queries []int32 // nodes: the sequence's, and those that predict the action
}

func (p *Pass) measuredSteps() (steps []measuredStep) {
	for s, sequence := range p.tree.Sequences {
		for k, step := range sequence.Steps {
			path := p.tree.Paths[s]
			steps = append(steps, measuredStep{p.Attention[len(steps)], sequence, k, path, path[step.Action.Start-1 : step.Action.End-1]})
		}
	}
	return steps
}
