package table

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/heed/heed/data/internal/jsonval"
)

// appendLeaf writes the column's next value as JSON.
func (f *field) appendLeaf(out []byte) []byte {
	value := f.leaves[0].next()
	switch kind := value.Kind(); {
	case value.IsNull() || len(out) > jsonval.MaxRow: // the rest of a row that is too large is only passed
		return appendUnlessFull(out, "null")
	case kind == parquet.Boolean:
		return strconv.AppendBool(out, value.Boolean())
	case is[*format.DecimalType](f, deprecated.Decimal):
		return f.appendDecimal(out, value)
	case kind == parquet.Int32 || kind == parquet.Int64:
		return f.appendInteger(out, value)
	case kind == parquet.Int96:
		const unixEpoch = 2440588 // as a Julian day
		t := value.Int96()
		return appendTime(out, time.Unix((int64(t[2])-unixEpoch)*86400, int64(t[1])<<32|int64(t[0])), time.RFC3339Nano)
	case kind == parquet.Float:
		return appendFloat(out, float64(value.Float()), 32)
	case kind == parquet.Double:
		return appendFloat(out, value.Double(), 64)
	}
	return f.appendBytes(out, value.ByteArray())
}

func (f *field) appendInteger(out []byte, value parquet.Value) []byte {
	n, bits := value.Int64(), uint64(math.MaxUint64)
	if value.Kind() == parquet.Int32 {
		n, bits = int64(value.Int32()), math.MaxUint32
	}
	switch logical := f.LogicalType.Value.(type) {
	case *format.TimestampType:
		t := time.Unix(0, n)
		switch logical.Unit.Value.(type) {
		case *format.MilliSeconds:
			t = time.UnixMilli(n)
		case *format.MicroSeconds:
			t = time.UnixMicro(n)
		}
		return appendTime(out, t, time.RFC3339Nano)
	case *format.IntType:
		if !logical.IsSigned {
			return strconv.AppendUint(out, uint64(n)&bits, 10)
		}
	}
	switch {
	case is[*format.DateType](f, deprecated.Date):
		return appendTime(out, time.Unix(n*86400, 0), time.DateOnly)
	case f.ConvertedType.Valid && (f.ConvertedType.V == deprecated.Uint32 || f.ConvertedType.V == deprecated.Uint64):
		return strconv.AppendUint(out, uint64(n)&bits, 10)
	}
	return strconv.AppendInt(out, n, 10)
}

func appendTime(out []byte, t time.Time, layout string) []byte {
	return strconv.AppendQuote(out, t.UTC().Format(layout))
}

// appendDecimal matters because DuckDB takes a literal such as 0.5 for a decimal.
func (f *field) appendDecimal(out []byte, value parquet.Value) []byte {
	const mostDigits = 76
	unscaled, scale := new(big.Int), min(max(f.Scale.V, 0), mostDigits)
	switch value.Kind() {
	case parquet.Int32:
		unscaled.SetInt64(int64(value.Int32()))
	case parquet.Int64:
		unscaled.SetInt64(value.Int64())
	default:
		twos := value.ByteArray()
		if twos = twos[max(0, len(twos)-mostDigits):]; len(twos) > 0 && twos[0] >= 0x80 {
			unscaled.Lsh(big.NewInt(-1), uint(8*len(twos)))
		}
		unscaled.Add(unscaled, new(big.Int).SetBytes(twos))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return append(out, new(big.Rat).SetFrac(unscaled, unit).FloatString(int(scale))...)
}

// appendFloat keeps the point in 2.0, as Python does. NaN is how pandas writes a missing number.
func appendFloat(out []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return append(out, "null"...)
	case x == math.Trunc(x):
		return strconv.AppendFloat(out, x, 'f', 1, bits)
	}
	return strconv.AppendFloat(out, x, 'g', -1, bits)
}

func (f *field) appendBytes(out, b []byte) []byte {
	_, isUUID := f.LogicalType.Value.(*format.UUIDType)
	_, isHalf := f.LogicalType.Value.(*format.Float16Type)
	switch {
	case len(b) > jsonval.MaxRow:
		f.leaves[0].fault = jsonval.ErrTooLarge
	case isUUID && len(b) == 16:
		return fmt.Appendf(out, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	case isHalf && len(b) == 2:
		return appendFloat(out, float64(float16.Frombits(binary.LittleEndian.Uint16(b)).Float32()), 32)
	case utf8.Valid(b):
		if is[*format.JsonType](f, deprecated.Json) && !jsonval.TooDeep(b) && json.Valid(b) {
			return append(out, b...)
		}
		return append(out, jsonval.Marshal(string(b))...)
	case is[*format.StringType](f, deprecated.UTF8):
		f.leaves[0].fault = errEncoding
	default: // an image, say: an object, so that nothing takes it for text
		return append(base64.StdEncoding.AppendEncode(append(out, `{"base64":"`...), b), `"}`...)
	}
	return append(out, "null"...)
}
