package attention_test

import (
	"fmt"
	"math"
	"testing"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/attention"
	"github.com/heed/heed/internal/xla/xlatest"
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

func TestBiasChangesTheOddsOfEachKey(t *testing.T) {
	logits, bias := [][]float32{{1, 1, 1}, {0, 9, float32(math.Log(6))}}, []float32{float32(math.Log(3)), float32(math.Inf(-1)), 0}
	probs := MustExecOnce(xlatest.Backend(t), func(logits, bias *Node) *Node { return Softmax(attention.Bias(logits, bias)) }, logits, bias)
	if got := fmt.Sprintf("%.3f", probs.Value()); got != "[[0.750 0.000 0.250] [0.333 0.000 0.667]]" {
		t.Errorf("got %s", got)
	}
}
