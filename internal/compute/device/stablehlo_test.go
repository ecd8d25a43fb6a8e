package device_test

import (
	"slices"
	"testing"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla/xlatest"
)

func TestAKernelSetsRowsInPlaceAndLoopsOverAsManyAsItIsTold(t *testing.T) {
	d := xlatest.Device(t)
	matrix := d.Zeros(4, 2)
	memory := &d.View(matrix)[0]
	for _, c := range []struct {
		places []int32
		n      int32
		want   []float32
		sum    float32
	}{
		{[]int32{2, -1}, 4, []float32{0, 0, 0, 0, 1, 2, 0, 0}, 3},
		{[]int32{0, 2}, 2, []float32{1, 2, 0, 0, 3, 4, 0, 0}, 3},
		{[]int32{4, 3}, 0, []float32{1, 2, 0, 0, 3, 4, 3, 4}, 0},
	} {
		out := d.Update("set and sum", func(in []*Node) []*Node {
			matrix := device.SetRows(in[0], in[1], in[2])
			sum := device.Loop(in[3], []*Node{ZerosLike(ReduceAllSum(in[2]))}, func(i *Node, sum []*Node) []*Node {
				return []*Node{Add(sum[0], ReduceAllSum(DynamicSlice(matrix, []*Node{i, ZerosLike(i)}, []int{1, 2})))}
			})
			return []*Node{matrix, sum[0]}
		}, 1, matrix, device.Upload(d, c.places, 2), device.Upload(d, []float32{1, 2, 3, 4}, 2, 2), device.Upload(d, []int32{c.n}))
		device.Free(matrix) // it is gone already
		matrix = out[0]
		if got, sum := d.View(matrix), d.View(out[1])[0]; !slices.Equal(got, c.want) || sum != c.sum || &got[0] != memory {
			t.Errorf("%+v: got %v at %p and the sum %g; the matrix lay at %p", c, got, got, sum, memory)
		}
	}
}
