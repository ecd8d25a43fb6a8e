package losses_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/losses"
)

func TestSumsLeaveOutTokensInNoStep(t *testing.T) {
	out := MustExecOnceN(xlatest.Backend(t), func(logProbs, step *Node) []*Node {
		return []*Node{losses.NLL(logProbs, IsNonNegative(step)), losses.StepNLL(logProbs, step, 3)}
	}, [][]float32{{-1, -2, -4}, {-8, -16, -32}}, [][]int32{{-1, 0, 0}, {2, -1, 0}})
	if got := fmt.Sprint(out[0].Value(), out[1].Value()); got != "46 [38 0 8]" {
		t.Errorf("got %s", got)
	}
}

func TestHingeAndItsGradient(t *testing.T) {
	const eps = 0.01
	exec := MustNewExec(xlatest.Backend(t), func(nll, swapped, floor *Node) []*Node {
		hinge := losses.Hinge(losses.LogRatio(nll, swapped, eps), floor)
		return append([]*Node{hinge}, Gradient(hinge, nll, swapped, floor)...)
	})
	for name, c := range map[string]struct {
		nll, swapped, floor float64
		want                [4]float64
	}{
		"below the floor":    {1.99, 4, 1, [4]float64{1 - math.Ln2, 0.5, -0.25, 0}},
		"above the floor":    {1.99, 4, 0.5, [4]float64{}},
		"within rounding":    {1.99, 4, math.Ln2 + 5e-5, [4]float64{}},
		"a certain response": {0, 0, 0, [4]float64{math.Log(eps / 1e-12), 1 / eps, 0, 0}},
	} {
		for i, got := range exec.MustExec(c.nll, c.swapped, c.floor) {
			golden.Near(t, fmt.Sprint(name, ", output ", i), got.Value().(float64), c.want[i], 1e-9)
		}
	}
	if got := exec.MustExec(1.0, 1.0, math.NaN())[0].Value().(float64); !math.IsNaN(got) {
		t.Errorf("a NaN floor gave %g, and would go unnoticed", got)
	}
}

func TestHalfPrecisionIsSummedInFloat32(t *testing.T) {
	for _, dtype := range []dtypes.DType{dtypes.BFloat16, dtypes.Float16} {
		out := MustExecOnceN(xlatest.Backend(t), func(logProbs, step *Node) []*Node {
			logProbs = ConvertDType(logProbs, dtype)
			zero := ScalarZero(logProbs.Graph(), dtype)
			return []*Node{losses.NLL(logProbs, IsNonNegative(step)), losses.StepNLL(logProbs, step, 1),
				losses.Hinge(losses.LogRatio(zero, zero, 1), zero)}
		}, []float32{-4096, -1}, []int32{0, 0})
		if got := fmt.Sprintf("%.0f %.0f %.1f", out[0].Value(), out[1].Value(), out[2].Value()); got != "4097 [4097] 27.6" {
			t.Errorf("%s: got %s", dtype, got)
		}
	}
}

func TestShapesThatDifferAreAnError(t *testing.T) {
	for name, build := range map[string]func(a, b *Node) *Node{
		"NLL":      func(a, b *Node) *Node { return losses.NLL(a, IsPositive(b)) },
		"StepNLL":  func(a, b *Node) *Node { return losses.StepNLL(a, ConvertDType(b, dtypes.Int32), 1) },
		"LogRatio": func(a, b *Node) *Node { return losses.LogRatio(a, b, 1) },
	} {
		_, err := ExecOnce(xlatest.Backend(t), build, [][]float32{{1, 2}}, [][]float32{{1}, {2}})
		if err == nil || !strings.Contains(err.Error(), "losses."+name+": ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
