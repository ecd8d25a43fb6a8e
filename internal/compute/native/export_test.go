package native

import "testing"

// WithEachSet runs a test with each instruction set that this CPU has.
func WithEachSet(t *testing.T, test func(*testing.T)) {
	defer func(before instructionSet) { best = use(before) }(best)
	for _, set := range supported() {
		best = use(set)
		t.Run(set.name, test)
	}
}
