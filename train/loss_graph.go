package train

// This file runs an objective of package losses on the device, apart from the model. The model's passes are kernels of fixed shapes and
// not one graph, so the loss is a small graph of its own, and its derivative by each log-probability is handed to the backward pass.

import (
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

// A lossGraph is an objective with the values of its inputs.
type lossGraph struct {
	settings any          // a comparable value that, with the inputs' shapes, decides the graph
	inputs   []input      // the loss is differentiated by the first
	build    func() *Node // returns the loss, once the inputs' nodes are set. It is called only when the graph is compiled
	sums     []sum
}

// An input is a value for one node that build reads.
type input struct {
	node    **Node
	upload  func(*device.Device) device.Array
	boolean bool
}

// A sum is a scalar node that build sets, and the total to which its value is added.
type sum struct {
	node  **Node
	total *float64
}

func scalar(node **Node, value float32) input {
	return input{node: node, upload: func(d *device.Device) device.Array { return device.Upload(d, []float32{value}) }}
}

func matrix(node **Node, values []float32, rows int) input {
	return input{node: node, upload: func(d *device.Device) device.Array { return device.Upload(d, values, rows, len(values)/rows) }}
}

// vector pads the values to that size.
func vector[T float32 | int32](node **Node, values []T, size int, padding T) input {
	padded := slices.Repeat([]T{padding}, size)
	copy(padded, values)
	return input{node: node, upload: func(d *device.Device) device.Array { return device.Upload(d, padded, size) }}
}

// mask pads the values with false.
func mask(node **Node, values []bool, size int) input {
	numbers := make([]int32, len(values))
	for i, set := range values {
		if set {
			numbers[i] = 1
		}
	}
	in := vector(node, numbers, size, 0)
	in.boolean = true
	return in
}

// paddedSize rounds n up to one of a few sizes, so that there are few compilations.
func paddedSize(n int) int {
	size := 1024
	for size < n {
		size *= 4
	}
	return size
}

// differentiate adds the graph's sums to their totals, and returns the loss's derivative by each value of the first input.
func (g lossGraph) differentiate(d *device.Device) (_ []float32, err error) {
	defer device.Recover(&err)
	var arrays []device.Array
	defer func() { device.Free(arrays...) }()
	for _, in := range g.inputs {
		arrays = append(arrays, in.upload(d))
	}
	out := d.Run(g.settings, func(nodes []*Node) []*Node {
		for i, in := range g.inputs {
			if *in.node = nodes[i]; in.boolean {
				*in.node = IsPositive(nodes[i])
			}
		}
		results := Gradient(g.build(), nodes[0])
		for _, s := range g.sums {
			results = append(results, *s.node)
		}
		return results
	}, arrays...)
	defer device.Free(out...)

	for i, s := range g.sums {
		*s.total += float64(device.Download[float32](d, out[1+i])[0])
	}
	return device.Download[float32](d, out[0]), nil
}
