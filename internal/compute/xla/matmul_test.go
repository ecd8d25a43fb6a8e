package xla

import (
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"
	"github.com/gomlx/gomlx/pkg/core/tensors"
)

// stockVJP is GoMLX's gradient, taken before any test opens a runtime.
var stockVJP graph.VJP

func TestMain(m *testing.M) {
	stockVJP = graph.VJPRegistration[graph.NodeTypeDotGeneral]
	os.Exit(m.Run())
}

func TestOpeningReplacesTheMatmulGradientAndImportingDoesNot(t *testing.T) {
	openCPU(t)
	isOurs := func(f graph.VJP) bool { return reflect.ValueOf(f).Pointer() == reflect.ValueOf(matmulVJP).Pointer() }
	if after := graph.VJPRegistration[graph.NodeTypeDotGeneral]; isOurs(stockVJP) || !isOurs(after) {
		t.Errorf("ours before opening: %v, after: %v", isOurs(stockVJP), isOurs(after))
	}
}

// wholeNumbers keeps every sum exact, so gradients can be compared with ==.
func wholeNumbers(rng *rand.Rand, g *graph.Graph, dims []int) *graph.Node {
	values := make([]float32, shapes.Make(dtypes.Float32, dims...).Size())
	for i := range values {
		values[i] = float32(rng.IntN(19) - 9)
	}
	return graph.ConstTensor(g, tensors.FromFlatDataAndDimensions(values, dims...))
}

// randomOperand scatters the batch, contracting and up to two free axes over a tensor.
func randomOperand(rng *rand.Rand, g *graph.Graph, batch, contracting []int) (x *graph.Node, batchAxes, contractingAxes []int) {
	sizes := append(append(randomSizes(rng, 0), batch...), contracting...)
	places := rng.Perm(len(sizes))
	dims := make([]int, len(sizes))
	for i, place := range places {
		dims[place] = sizes[i]
	}
	split := len(sizes) - len(contracting)
	return wholeNumbers(rng, g, dims), places[split-len(batch) : split], places[split:]
}

func randomSizes(rng *rand.Rand, atLeast int) []int {
	sizes := make([]int, atLeast+rng.IntN(3-atLeast))
	for i := range sizes {
		sizes[i] = 1 + rng.IntN(3)
	}
	return sizes
}

func TestMatmulGradientEqualsTheStockOneOnRandomLayouts(t *testing.T) {
	backend := openCPU(t).Backend
	rng := rand.New(rand.NewPCG(1, 2))
	var layouts []string
	exec := graph.MustNewExec(backend, func(g *graph.Graph) (pairs []*graph.Node) {
		for range 60 {
			batch, contracting := randomSizes(rng, 0), randomSizes(rng, 1)
			left, leftBatch, leftContracting := randomOperand(rng, g, batch, contracting)
			right, rightBatch, rightContracting := randomOperand(rng, g, batch, contracting)
			dot := graph.DotGeneral(left, leftContracting, leftBatch, right, rightContracting, rightBatch)
			upstream := []*graph.Node{wholeNumbers(rng, g, dot.Shape().Dimensions)}
			ours, stock := matmulVJP(dot, upstream, shapes.Shape{}), stockVJP(dot, upstream, shapes.Shape{})
			pairs = append(pairs, ours[0], stock[0], ours[1], stock[1])
			layouts = append(layouts, dot.String())
		}
		return pairs
	})
	results, err := exec.Exec()
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(results); i += 2 {
		if !results[i].Equal(results[i+1]) {
			t.Errorf("%s:\nours  %v\nstock %v", layouts[i/4], results[i], results[i+1])
		}
	}
}
