package data

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

const parquetMagic = "PAR1"

// readParquet reads the wanted columns of each row as JSON; the other columns are named, with no value.
//
// Rows are put together here from each leaf's repetition and definition levels, since the library's own
// assembly needs a Go type for the row, and Go's maps would lose the order of a tool schema's keys.
func readParquet(in io.ReaderAt, size int64, wanted []string, add rowFunc) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Parquet file is damaged: %v", cause)
		}
	}()
	tail := make([]byte, len(parquetMagic))
	if _, err := in.ReadAt(tail, size-int64(len(tail))); err != nil || size < 12 || string(tail) != parquetMagic {
		return errors.New("the Parquet file is cut off: its footer is missing; copy or download it again")
	}
	file, err := parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("the Parquet file is damaged: %w", err)
	}
	schema := schemaReader{elements: file.Metadata().Schema}
	root := schema.field(nil)
	for _, group := range file.RowGroups() {
		if err := readRowGroup(group, root, wanted, add); err != nil {
			return err
		}
	}
	return nil
}

func readRowGroup(group parquet.RowGroup, root *field, wanted []string, add rowFunc) error {
	for i, leaf := range root.leaves {
		chunk := group.ColumnChunks()[i]
		*leaf = cursor{pages: chunk.Pages(), unread: chunk.NumValues()}
		defer leaf.close()
	}
	for range group.NumRows() {
		row := record{}
		var err error
		for _, column := range root.fields {
			row[column.Name] = nil
			if !slices.Contains(wanted, column.Name) {
				continue
			}
			row[column.Name] = column.appendValue(nil)
			for _, leaf := range column.leaves {
				if leaf.err != nil {
					err = fmt.Errorf("column %q cannot be read: %w", column.Name, leaf.err)
				}
			}
		}
		if err := add(row, 0, err); err != nil {
			return err
		}
	}
	return nil
}

// A field is a node of the file's schema.
type field struct {
	format.SchemaElement
	fields     []*field
	leaves     []*cursor // every column at or under it
	definition int       // the level at which it is present
	repetition int       // the level at which it repeats
	repeated   bool
}

// schemaReader rebuilds the tree of fields, which the footer lists depth first.
type schemaReader struct{ elements []format.SchemaElement }

func (s *schemaReader) field(parent *field) *field {
	f := &field{SchemaElement: s.elements[0]}
	s.elements = s.elements[1:]
	if parent != nil {
		f.definition, f.repetition = parent.definition, parent.repetition
		if f.RepetitionType.V != format.Required {
			f.definition++
		}
		if f.repeated = f.RepetitionType.V == format.Repeated; f.repeated {
			f.repetition++
		}
	}
	for range f.NumChildren.V {
		child := s.field(f)
		f.fields, f.leaves = append(f.fields, child), append(f.leaves, child.leaves...)
	}
	if f.fields == nil && f.Type.Valid {
		f.leaves = []*cursor{{}}
	}
	return f
}

// is reports whether the field has an annotation, in its old spelling or its new one.
func is[Logical format.LogicalTypeValue](f *field, converted deprecated.ConvertedType) bool {
	_, ok := f.LogicalType.Value.(Logical)
	return ok || f.ConvertedType.Valid && f.ConvertedType.V == converted
}

// skipAbsent reports whether the field is null or has no items here, and if so moves past it.
func (f *field) skipAbsent() bool {
	if len(f.leaves) > 0 && f.leaves[0].more() && f.leaves[0].values[0].DefinitionLevel() >= f.definition {
		return false
	}
	for _, leaf := range f.leaves {
		leaf.next()
	}
	return true
}

func (f *field) appendValue(out []byte) []byte {
	switch {
	case f.repeated:
		return f.appendItems(out, "[]", f.appendPresent)
	case f.skipAbsent():
		return append(out, "null"...)
	}
	return f.appendPresent(out)
}

// appendItems writes each item of a repeated field, between brackets.
func (f *field) appendItems(out []byte, brackets string, item func([]byte) []byte) []byte {
	out = append(out, brackets[0])
	if !f.skipAbsent() {
		out = item(out)
		for leaf := f.leaves[0]; leaf.more() && leaf.values[0].RepetitionLevel() == f.repetition; {
			out = item(append(out, ','))
		}
	}
	return append(out, brackets[1])
}

func (f *field) appendPresent(out []byte) []byte {
	if f.fields == nil {
		return f.appendLeaf(out)
	}
	switch items := f.fields[0]; {
	case is[*format.ListType](f, deprecated.List):
		// Older writers leave out the level that wraps each item.
		if len(items.fields) != 1 || items.Name == "array" || items.Name == f.Name+"_tuple" {
			return items.appendValue(out)
		}
		return items.appendItems(out, "[]", items.fields[0].appendValue)
	case is[*format.MapType](f, deprecated.Map):
		return items.appendItems(out, "{}", func(out []byte) []byte {
			key := items.fields[0].appendValue(nil)
			if key[0] != '"' {
				key = marshal(string(key))
			}
			return items.fields[1].appendValue(append(append(out, key...), ':'))
		})
	}
	out = append(out, '{')
	empty := len(out)
	for _, member := range f.fields {
		// Arrow gives every struct the fields of all rows, and fills those that a row lacks with null.
		if !member.repeated && member.skipAbsent() {
			continue
		}
		if len(out) > empty {
			out = append(out, ',')
		}
		out = member.appendValue(append(append(out, marshal(member.Name)...), ':'))
	}
	return append(out, '}')
}

func (f *field) appendLeaf(out []byte) []byte {
	leaf := f.leaves[0]
	switch value := leaf.next(); {
	case value.IsNull():
		return append(out, "null"...)
	case value.Kind() == parquet.Boolean:
		return strconv.AppendBool(out, value.Boolean())
	case is[*format.DateType](f, deprecated.Date):
		return strconv.AppendQuote(out, time.Unix(int64(value.Int32())*86400, 0).UTC().Format(time.DateOnly))
	case is[*format.DecimalType](f, deprecated.Decimal) || value.Kind() == parquet.Int96:
		leaf.err = fmt.Errorf("field %q is a decimal or an old-style timestamp; store it as text or as a float", f.Name)
	case value.Kind() == parquet.Int32:
		return strconv.AppendInt(out, int64(value.Int32()), 10)
	case value.Kind() == parquet.Int64:
		return strconv.AppendInt(out, value.Int64(), 10)
	case value.Kind() == parquet.Float:
		return appendFloat(out, float64(value.Float()), 32)
	case value.Kind() == parquet.Double:
		return appendFloat(out, value.Double(), 64)
	case !utf8.Valid(value.ByteArray()):
		leaf.err = fmt.Errorf("field %q holds bytes that are not UTF-8 text", f.Name)
	case is[*format.JsonType](f, deprecated.Json) && json.Valid(value.ByteArray()):
		return append(out, value.ByteArray()...)
	default:
		return append(out, marshal(string(value.ByteArray()))...)
	}
	return append(out, "null"...)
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
