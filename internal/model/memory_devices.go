package model

// perDevice turns the memory of a workload into that of each of the devices that share its weights. See parts.go.
func (m *Model) perDevice(whole Memory, w Workload) Memory {
	if w.Devices <= 1 {
		return whole
	}
	c, layer := m.config, 0
	for _, w := range append(projectStage(c).weights, mixStage(c).weights...) {
		layer += w.size()
	}
	// These are fractions of the model. A weight is not divided, so a device's share is at least the head.
	head, oneLayer := float64(c.Vocabulary*c.width)/float64(c.Parameters()), float64(layer)/float64(c.Parameters())
	share, others, twoParts := max(1/float64(w.Devices), head), 1-1/float64(w.Devices), oneLayer+max(oneLayer, head)
	of := func(bytes int64, fraction float64) int64 { return int64(float64(bytes) * fraction) }

	each, adapter := whole, w.Trained < c.Parameters()
	each.Weights = of(whole.Weights, share)
	if !m.KeepsGradient(adapter) {
		each.Gradients = of(whole.Gradients, share+twoParts)
	}
	if !adapter {
		each.Moments = max(whole.Moments, of(2*whole.Gradients, head))
	}

	policy := whole.Weights
	if !adapter {
		policy = whole.Gradients // without the reference
	}
	inPass, atPlay := of(policy, twoParts*others), of(policy, others)
	if w.KeepsCopies {
		inPass, atPlay = of(whole.Weights, others), of(whole.Weights, others)
	}
	if w.Episodes > 0 && atPlay+each.Caches > inPass+each.Gradients+each.Activations {
		each.Copies, each.Gradients, each.Activations = atPlay, 0, 0
	} else {
		each.Copies, each.Caches = inPass, 0
	}
	return each
}
