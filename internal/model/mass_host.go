package model

import (
	"sync"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/internal/compute/native"
)

// measurerOnHost returns what adds a layer's attention to the pass's masses.
func (p *Pass) measurerOnHost() func(l int, layer []activations) {
	steps, c := p.measuredSteps(), p.model.config
	buffers := sync.Pool{New: func() any { return new([]float32) }}
	return func(l int, layer []activations) {
		p.checkContext()
		tiles := make([]native.Queries, len(layer))
		for i := range tiles {
			tiles[i] = p.hostQueries(l, layer, i)
		}
		onPaths := make([][]float64, len(steps)) // added up afterwards, in a fixed order
		native.Each(len(steps), func(i int) {
			buffer := buffers.Get().(*[]float32)
			defer buffers.Put(buffer)
			onPaths[i] = p.measureStep(steps[i], l, tiles, buffer)
		})
		for i, onPath := range onPaths {
			for at, value := range onPath {
				p.ByNode[steps[i].path[at]] += value / float64(c.layers*c.heads)
			}
		}
	}
}

// measureStep sets a step's mass in layer l.
// If the pass measures ByNode, it returns the attention on each node of the step's path, summed over heads.
func (p *Pass) measureStep(s measuredStep, l int, tiles []native.Queries, buffer *[]float32) (onPath []float64) {
	if len(s.queries) == 0 {
		return nil
	}
	size, nodes := p.model.tileSize, int(s.queries[len(s.queries)-1])+1
	*buffer = append((*buffer)[:0], make([]float32, p.model.config.heads*nodes)...)
	for queries := s.queries; len(queries) > 0; {
		node, n := int(queries[0]), 1
		for n < len(queries) && int(queries[n]) == node+n && (node+n)%size != 0 {
			n++
		}
		tiles[node/size].Slice(node%size, node%size+n).Weigh(*buffer)
		queries = queries[n:]
	}

	keys := attention.KeysOf(s.sequence, s.step)
	probs := make([]float64, s.sequence.Steps[s.step].Action.End-1) // no query sees further
	if p.ByNode != nil {
		onPath = make([]float64, len(probs))
	}
	for head := range s.mass[l] {
		weights := (*buffer)[head*nodes:][:nodes]
		for at := range probs {
			if probs[at] = float64(weights[s.path[at]]) / float64(len(s.queries)); onPath != nil {
				onPath[at] += probs[at]
			}
		}
		s.mass[l][head].AddProbabilities(keys, probs)
	}
	return onPath
}
