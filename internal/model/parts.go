package model

// This file lets several devices share a model. Each loads some of the weights, and reads the others where they lie.
//
// A pass tells [Model.Reach] of every part in turn, before it uses that part's weights, and does not come back to a part that it has left.
// So a device needs copies of only one part's weights at a time. Going backward it needs only one part's gradients too:
// Reach may add those to the pass's grads, and take out those of the parts that are done.

import (
	"fmt"
	"slices"
	"strings"
)

// A Weight describes one of a model's weights.
type Weight struct {
	Name    string
	Dims    []int
	Adapter bool // it belongs to an adapter
	Trained bool
}

// Size is how many values the weight has.
func (w Weight) Size() int { return weight{w.Name, w.Dims}.size() }

// Parts lists the weights in the order of a forward pass: the embedding's, each layer's, and the head's.
// An embedding that is tied to the head is in both.
func (s *Source) Parts() [][]Weight {
	all := slices.Collect(s.Config.eachWeight)
	if s.adapter != nil {
		all = append(all, s.adapter.weights()...)
	}
	parts := make([][]Weight, s.Config.layers+2)
	for _, w := range all {
		in, layer := []int{len(parts) - 1}, 0
		if _, err := fmt.Sscanf(w.name, "model.layers.%d", &layer); err == nil {
			in[0] = 1 + layer
		} else if embeds := strings.HasPrefix(w.name, embeddingModule); embeds && s.Config.tied {
			in = append(in, 0)
		} else if embeds {
			in[0] = 0
		}
		adapts := isAdapterWeight(w.name)
		for _, part := range in {
			parts[part] = append(parts[part], Weight{w.name, w.dims, adapts, adapts || s.adapter == nil})
		}
	}
	return parts
}

// Without returns a source that does not load the named weights. The caller adds them to [Model.Weights] from other devices.
func (s *Source) Without(names map[string]bool) *Source {
	some := *s
	some.leftOut = names
	return &some
}

// KeepsGradient reports whether each of several devices keeps a whole gradient through an update, and sends it only once.
// That decides rounding, so it depends on sizes alone. A CPU's virtual devices share one memory, and are sparing of it.
func (m *Model) KeepsGradient(adapter bool) bool {
	return adapter || m.gpu && m.config.Parameters() <= 1<<30
}

func (m *Model) reach(part int, backward bool) {
	if m.Reach != nil {
		m.Reach(part, backward)
	}
}
