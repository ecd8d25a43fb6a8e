package attention_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/internal/compute/xla/xlatest"
)

func TestMassFollowsEachStepsOwnRegions(t *testing.T) {
	probs := [][][]float32{{{0.5, 0.5, 0}, {0.25, 0.25, 0.5}}}
	queries := [][]float32{{1, 0}, {0.5, 0.5}}
	regions := [][]int32{{0, 1, -1}, {1, -1, 1}}
	mass := MustExecOnce(xlatest.Backend(t), func(probs, queries, regions *Node) *Node {
		return attention.Mass(probs, queries, regions, 2)
	}, probs, queries, regions)
	if got := fmt.Sprint(mass.Value()); got != "[[[0.5 0.5]] [[0 0.625]]]" {
		t.Errorf("got %s", got)
	}
}

func TestABatchInBF16KeepsItsRowsApart(t *testing.T) {
	probs := [][][][]float32{{{{1, 0}, {0.25, 0.75}}}, {{{1, 0}, {0.5, 0.5}}}}
	queries := [][][]float32{{{0, 1}}, {{0.5, 0.5}}}
	regions := [][][]int32{{{0, 1}}, {{1, -1}}}
	mass := MustExecOnce(xlatest.Backend(t), func(probs, queries, regions *Node) *Node {
		return attention.Mass(ConvertDType(probs, dtypes.BFloat16), queries, regions, 2)
	}, probs, queries, regions)
	if got := fmt.Sprint(mass.Value().([][][][]float32)); got != "[[[[0.25 0.75]]] [[[0 0.75]]]]" {
		t.Errorf("got %s", got)
	}
}

func TestShapesThatDoNotFitAreAnError(t *testing.T) {
	for name, queries := range map[string]any{"no axis of steps": []float32{1}, "too many queries": [][]float32{{1, 0}}} {
		_, err := ExecOnce(xlatest.Backend(t), func(probs, queries, regions *Node) *Node {
			return attention.Mass(probs, queries, regions, 1)
		}, [][][]float32{{{1}}}, queries, [][]int32{{0}})
		if err == nil || !strings.Contains(err.Error(), "attention.Mass: ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
