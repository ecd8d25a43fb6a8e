package native

/*
#include <stdlib.h>
#include "native.h"
*/
import "C"

import (
	"fmt"
	"regexp"
	"slices"
	"unsafe"

	"github.com/gomlx/go-xla/pkg/stablehlo"
	"github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
)

const productName = "heed_product"

// RegisterProduct lets graphs on a CPU plugin, given as its table of functions, use [LowerProducts]. It declines
// a plugin whose interface it doesn't know, and a CPU for which it has only portable code, which XLA's would beat.
func RegisterProduct(plugin unsafe.Pointer) bool {
	name := C.CString(productName)
	defer C.free(unsafe.Pointer(name))
	return best != portable && bool(C.register_product(plugin, name))
}

// layouts gives the product's layout for the axes that the left and the right matrix are summed over.
var layouts = map[string]int32{"1 1": C.LAST_LAST, "1 0": C.LAST_FIRST, "0 0": C.FIRST_FIRST}

var summedAxes = regexp.MustCompile(`lhs_contracting_dimensions = \[(\d)\],\s*rhs_contracting_dimensions = \[(\d)\]`)

// attribute is StableHLO text.
type attribute string

func (a attribute) ToStableHLO() string { return string(a) }

// LowerProducts turns each product of two float32 matrices in a graph, which is about to be compiled, into a call of this package's.
// An addition to a product becomes part of that call. With bf16 the operands are rounded to it.
// Weights that the graph widens from bf16 are read as they are stored.
//
// GoMLX has no such call, so this edits the StableHLO program that it keeps privately. By then the gradients are in it too.
func LowerProducts(g *graph.Graph, bf16 bool) {
	main := device.Program(g)
	rounding := 0
	if bf16 {
		rounding = 1
	}
	products := map[*stablehlo.Value]*stablehlo.Statement{}
	uses := map[*stablehlo.Value]int{}
	stored := map[*stablehlo.Value]*stablehlo.Value{} // in bf16, by its widening
	for _, s := range main.Statements {
		for _, v := range s.Inputs {
			uses[v]++
		}
		if s.OpType.String() == "Convert" && s.Inputs[0].Shape().DType.ToStableHLO() == "bf16" {
			stored[s.Outputs[0]] = s.Inputs[0]
		}
		if layout, ok := layoutOf(s); ok {
			if narrow := stored[s.Inputs[1]]; narrow != nil && layout != C.FIRST_FIRST {
				s.Inputs[1] = narrow
			}
			for s.OpType = 0; s.OpType.String() != "CustomCall"; { // go-xla keeps the constants private
				s.OpType++
			}
			s.Attributes = map[string]any{
				"call_target_name": productName, "api_version": int32(4),
				"backend_config": attribute(fmt.Sprintf("{bf16 = %d : i32, layout = %d : i32}", rounding, layout)),
			}
			products[s.Outputs[0]] = s
		}
	}
	for _, s := range main.Statements {
		i := slices.IndexFunc(s.Inputs, func(v *stablehlo.Value) bool { return products[v] != nil && uses[v] == 1 })
		if s.OpType.String() == "Add" && i >= 0 { // the product itself is left with no use, and XLA drops it
			product := products[s.Inputs[i]]
			s.OpType, s.Attributes, s.Inputs = product.OpType, product.Attributes, slices.Concat(product.Inputs, s.Inputs[1-i:][:1])
		}
	}
}

func layoutOf(s *stablehlo.Statement) (layout int32, ok bool) {
	if s.OpType.String() != "DotGeneral" {
		return 0, false
	}
	for _, v := range slices.Concat(s.Inputs, s.Outputs) {
		if v.Shape().Rank() != 2 || v.Shape().DType.ToStableHLO() != "f32" {
			return 0, false
		}
	}
	if axes := summedAxes.FindStringSubmatch(fmt.Sprint(s.Attributes["dot_dimension_numbers"])); axes != nil {
		layout, ok = layouts[axes[1]+" "+axes[2]]
	}
	return layout, ok
}
