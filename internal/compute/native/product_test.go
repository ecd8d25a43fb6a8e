package native_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/dtypes/bfloat16"
	"github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/native"
	"github.com/heed/heed/internal/compute/xla/xlatest"
)

func draw(seed, n int) []float32 {
	random, values := rand.New(rand.NewPCG(uint64(seed), 0)), make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

// A product is [m, n], summed over k terms that lie along the given axis of each matrix.
type product struct {
	m, n, k, leftAxis, rightAxis int
	bf16, add                    bool
}

func (p product) run(d *device.Device, left, right, addend []float32) []float32 {
	return multiply(p, d, left, right, addend)
}

func multiply[T float32 | bfloat16.BFloat16](p product, d *device.Device, left []float32, right []T, addend []float32) []float32 {
	dims := func(axis, other int) []int { return slices.Insert([]int{other}, axis, p.k) }
	in := []device.Array{device.Upload(d, left, dims(p.leftAxis, p.m)...), device.Upload(d, right, dims(p.rightAxis, p.n)...),
		device.Upload(d, addend, p.m, p.n)}
	out := d.Run(p, func(in []*graph.Node) []*graph.Node {
		y := graph.Dot(in[0], graph.ConvertDType(in[1], dtypes.Float32)).General([]int{p.leftAxis}, nil, []int{p.rightAxis}, nil)
		if p.add {
			y = graph.Add(in[2], y)
		}
		native.LowerProducts(y.Graph(), p.bf16)
		return []*graph.Node{y}
	}, in...)
	defer device.Free(append(in, out...)...)
	return device.Download[float32](d, out[0])
}

func (p product) term(matrix []float32, axis, size, i, k int) float64 {
	x := matrix[axis*(i*p.k+k)+(1-axis)*(k*size+i)]
	if !p.bf16 {
		return float64(x)
	}
	fraction, exponent := math.Frexp(float64(x))
	return math.Ldexp(math.RoundToEven(fraction*256)/256, exponent)
}

func productDevice(t *testing.T) *device.Device {
	d := xlatest.Device(t)
	if !d.NativeProducts && runtime.GOOS == "linux" && native.Instructions() != "portable" {
		t.Fatal("the plugin refused the product")
	} else if !d.NativeProducts {
		t.Skip("this machine uses XLA's product")
	}
	return d
}

func TestProductsEqualTheirSums(t *testing.T) {
	d := productDevice(t)
	native.WithEachSet(t, func(t *testing.T) {
		// Sizes under a vector, between whole ones, over a block of lanes, and over a chunk of terms.
		for i, size := range [][3]int{{1, 1, 1}, {5, 3, 7}, {49, 65, 33}, {330, 310, 20}, {20, 50, 1700}} {
			for j, axes := range [][2]int{{1, 1}, {1, 0}, {0, 0}} {
				for _, bf16 := range []bool{false, true} {
					p := product{size[0], size[1], size[2], axes[0], axes[1], bf16, (i+j)%2 == 1}
					left, right, addend := draw(1, p.m*p.k), draw(2, p.k*p.n), draw(3, p.m*p.n)
					for row, values := range slices.Collect(slices.Chunk(left, []int{p.m, p.k}[p.leftAxis])) {
						if row%3 == 1 {
							clear(values)
						} else if row%5 == 2 {
							clear(values[:len(values)-1])
						}
					}
					for at, got := range p.run(d, left, right, addend) {
						var want float64
						if p.add {
							want = float64(addend[at])
						}
						for k := range p.k {
							want += p.term(left, p.leftAxis, p.m, at/p.n, k) * p.term(right, p.rightAxis, p.n, at%p.n, k)
						}
						if !(math.Abs(float64(got)-want) < 5e-6*math.Sqrt(float64(p.k))) {
							t.Fatalf("%+v: element %d is %g, want %g", p, at, got, want)
						}
					}
				}
			}
		}
	})
}

func TestWeightsStoredInBF16GiveTheSameBits(t *testing.T) {
	d := productDevice(t)
	native.WithEachSet(t, func(t *testing.T) {
		for i, size := range [][3]int{{1, 3, 7}, {49, 65, 33}, {1, 70, 24}, {3, 310, 1704}} {
			for axis := range 2 {
				for _, bf16 := range []bool{false, true} {
					p := product{size[0], size[1], size[2], 1, axis, bf16, i == 1}
					left, right, addend := draw(1, p.m*p.k), draw(2, p.k*p.n), draw(3, p.m*p.n)
					narrow := make([]bfloat16.BFloat16, len(right))
					for j, x := range right {
						narrow[j] = bfloat16.FromFloat32(x)
						right[j] = narrow[j].Float32()
					}
					if !slices.Equal(multiply(p, d, left, narrow, addend), p.run(d, left, right, addend)) {
						t.Errorf("%+v: other bits than from the same weights in float32", p)
					}
				}
			}
		}
	})
}

func TestARowOfZerosIsLeftOutAndANaNIsNot(t *testing.T) {
	d, nan := productDevice(t), math.Float32frombits(0x7fffffff) // rounding this one must not carry into the sign
	native.WithEachSet(t, func(t *testing.T) {
		for _, bf16 := range []bool{false, true} {
			// XLA's own product would make NaN of the first row's 0 * Inf.
			got := product{3, 1, 2, 1, 1, bf16, true}.run(d, []float32{0, 0, 0, nan, 1, 1}, []float32{float32(math.Inf(1)), 1},
				[]float32{7, 7, 7})
			if text := fmt.Sprint(got); text != "[7 NaN +Inf]" {
				t.Errorf("bf16 %t: got %s", bf16, text)
			}
		}
	})
}

func TestATokensResultDoesNotDependOnTheOthers(t *testing.T) {
	const m, n, k = 200, 300, 904
	d, left, right, addend := productDevice(t), draw(1, m*k), draw(2, k*n), draw(3, m*n)
	native.WithEachSet(t, func(t *testing.T) {
		for axis := range 2 {
			all := product{m, n, k, 1, axis, false, true}.run(d, left, right, addend)
			for _, few := range []int{1, 7} {
				last := product{few, n, k, 1, axis, false, true}.run(d, left[(m-few)*k:], right, addend[(m-few)*n:])
				if !slices.Equal(last, all[(m-few)*n:]) {
					t.Errorf("summing over axis %d of the weights, %d rows alone have other bits", axis, few)
				}
			}
		}
	})
}
