// Package native holds the two kernels in which a CPU spends nearly all of a job: the matrix product and attention.
//
// XLA's own product transposes the weights at every call, shares small products poorly among cores, and can't leave out a token.
// Its attention can't skip what a tree's mask hides, nor add to a cache in place. So on a CPU, XLA calls this product
// from inside the decoder's graphs, and Go calls this attention between them. A GPU uses neither.
//
// Results do not depend on the number of cores. The product reads frozen weights in bf16 as they are stored, and gives a token
// the same bits alone as in a batch. It needs x86 with AVX2 and a plugin of PJRT 0.81; anywhere else XLA's own is used.
package native

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -lm
#include "native.h"
*/
import "C"

// An instructionSet is one compilation of the kernels.
type instructionSet struct {
	name    string
	kernels *C.kernels
}

var portable = instructionSet{"portable", &C.base_kernels}

// best is what this CPU runs.
var best = use(supported()[0])

func use(set instructionSet) instructionSet {
	C.chosen = set.kernels
	return set
}

// Instructions names the instruction set that the kernels use on this CPU.
func Instructions() string { return best.name }
