package weights

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/nlpodyssey/safetensors"
	"github.com/x448/float16"
)

// CheckDType refuses a tensor that [Widen] can't read.
func CheckDType(view safetensors.TensorView) error {
	if t := view.DType(); t != safetensors.F32 && t != safetensors.BF16 && t != safetensors.F16 {
		return fmt.Errorf("dtype %s is not supported, only F32, BF16 and F16", t)
	}
	return nil
}

// Widen fills values from a tensor, starting at its element first.
func Widen[T float32 | float64](values []T, view safetensors.TensorView, first int) {
	raw := view.Data()[first*int(view.DType().Size()):]
	switch view.DType() {
	case safetensors.F32:
		for i := range values {
			values[i] = T(math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:])))
		}
	case safetensors.BF16:
		for i := range values {
			values[i] = T(math.Float32frombits(uint32(binary.LittleEndian.Uint16(raw[2*i:])) << 16))
		}
	case safetensors.F16:
		for i := range values {
			values[i] = T(float16.Frombits(binary.LittleEndian.Uint16(raw[2*i:])).Float32())
		}
	}
}

// BF16 gives the bits of the nearest bfloat16 to a finite value, ties to even, as PyTorch does.
func BF16(x float32) uint16 {
	bits := math.Float32bits(x)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Narrow rounds finite values to the nearest of BF16 or F16, ties to even, as PyTorch does. Its error follows a tensor's name.
func Narrow(values []float32, dtype safetensors.DType) ([]byte, error) {
	raw := make([]byte, 0, 2*len(values))
	for _, x := range values {
		half, infinity := BF16(x), uint16(0x7f80)
		if dtype == safetensors.F16 {
			half, infinity = float16.Fromfloat32(x).Bits(), 0x7c00
		}
		if half&0x7fff == infinity {
			return nil, fmt.Errorf("holds %g, which is too large for %s; choose a wider dtype", x, dtype)
		}
		raw = binary.LittleEndian.AppendUint16(raw, half)
	}
	return raw, nil
}
