package table

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heed/heed/data/internal/jsonval"
)

const parquetMagic = "PAR1"

// readParquet reads the wanted columns of each row as JSON; the other columns are named, with no value.
//
// Rows are put together here from each leaf's repetition and definition levels, since the library's own
// assembly needs a Go type for the row, and Go's maps would lose the order of a tool schema's keys.
func (r *reader) readParquet(in *io.SectionReader) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Errorf("%v", cause))
		}
	}()
	metadata, err := readFooter(in)
	if err != nil {
		return err
	}
	schema := schemaReader{elements: metadata.Schema}
	root := schema.field(nil, 0)
	if schema.tooDeep {
		return jsonval.ErrTooDeep
	}
	r.choose(root)
	room := r.room // for the pages, apart from the rows that they make
	for _, group := range metadata.RowGroups {
		for i, leaf := range root.leaves {
			if column := &group.Columns[i].MetaData; leaf.wanted && group.NumRows > 0 {
				if err := cmp.Or(r.ctx.Err(), checkCodec(column.Codec), damaged(checkChunk(in, column, &room))); err != nil {
					return err
				}
			}
		}
	}
	file, err := parquet.OpenFile(in, in.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return damaged(err)
	}
	for _, group := range file.RowGroups() {
		if err := r.readRowGroup(group, root); err != nil {
			return err
		}
	}
	return nil
}

// choose marks the leaves of the wanted columns.
func (r *reader) choose(root *field) {
	var wanted []string
	for _, column := range root.fields {
		wanted = append(wanted, column.Name)
	}
	if r.Wanted != nil {
		wanted = r.Wanted(wanted)
	}
	for _, column := range root.fields {
		for _, leaf := range column.leaves {
			leaf.wanted = slices.Contains(wanted, column.Name)
		}
	}
}

func (r *reader) readRowGroup(group parquet.RowGroup, root *field) error {
	for i, leaf := range root.leaves {
		if chunk := group.ColumnChunks()[i]; leaf.wanted {
			*leaf = cursor{wanted: true, pages: chunk.Pages(), unread: chunk.NumValues()}
			defer leaf.close()
		}
	}
	for range group.NumRows() {
		row, size := root.row()
		for _, leaf := range root.leaves {
			if leaf.err != nil {
				return damaged(leaf.err)
			}
			row.Err, leaf.fault = cmp.Or(row.Err, leaf.fault), nil
		}
		// A dictionary or a run of nulls can repeat a row without end, at no cost to the file.
		const bytesPerRow = 256
		if err := cmp.Or(r.ctx.Err(), r.room.spend(int64(bytesPerRow+size))); err != nil {
			return err
		}
		if err := r.each(row); err != nil {
			return err
		}
	}
	return nil
}

// row reads the next row of the root field.
func (f *field) row() (row Row, size int) {
	row.Cells = make(map[string]json.RawMessage, len(f.fields))
	for _, column := range f.fields {
		var cell []byte
		if len(column.leaves) > 0 && column.leaves[0].wanted {
			cell = column.appendValue(nil)
		}
		if size += len(cell); size > jsonval.MaxRow {
			cell, row.Err = nil, jsonval.ErrTooLarge
		}
		row.Cells[column.Name] = cell
	}
	return row, size
}

// appendUnlessFull stops a cell from growing once it is too large.
func appendUnlessFull(out []byte, text string) []byte {
	if len(out) > jsonval.MaxRow {
		return out[:jsonval.MaxRow+1]
	}
	return append(out, text...)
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
type schemaReader struct {
	elements []format.SchemaElement
	tooDeep  bool
}

func (s *schemaReader) field(parent *field, depth int) *field {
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
		if s.tooDeep = s.tooDeep || depth > jsonval.MaxDepth; s.tooDeep {
			break
		}
		child := s.field(f, depth+1)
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
			out = item(appendUnlessFull(out, ","))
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
				key = jsonval.Marshal(string(key))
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
		out = member.appendValue(append(append(out, jsonval.Marshal(member.Name)...), ':'))
	}
	return append(out, '}')
}
