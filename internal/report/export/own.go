package export

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// signature is near the end of every figure, where it shows nothing.
const signature = "made by heed compare"

// signed adds the signature to a figure's file, as a comment of its format.
func signed(figure []byte, kind string) []byte {
	switch kind {
	case ".png": // a text chunk, before the 12 bytes of the closing chunk
		chunk := []byte("tEXtComment\x00" + signature)
		length := binary.BigEndian.AppendUint32(nil, uint32(len(chunk)-4))
		sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(chunk))
		return slices.Insert(figure, len(figure)-12, slices.Concat(length, chunk, sum)...)
	case ".pdf": // after all that the file's offsets point to
		return slices.Insert(figure, bytes.LastIndex(figure, []byte("startxref")), []byte("% "+signature+"\n")...)
	}
	return append(figure, "<!-- "+signature+" -->\n"...)
}

// isOurs reports whether the file is one that [Write] made, and so can make again.
func isOurs(path, kind string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	part := func(from, length int64) []byte {
		text, _ := io.ReadAll(io.NewSectionReader(file, max(from, 0), length))
		return text
	}
	switch kind {
	case ".html", ".htm":
		return bytes.Contains(part(0, 8<<10), []byte(" · heed</title>\n<link rel=\"icon\" href=\"data:,\">"))
	case ".csv":
		return bytes.HasPrefix(part(0, 256), []byte(csvHeader+"\n"))
	case ".parquet":
		table, err := parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		if err != nil {
			return false
		}
		_, marked := table.Lookup(formatKey)
		return marked && slices.EqualFunc(table.Schema().Columns(), parquet.SchemaOf(row{}).Columns(), slices.Equal)
	}
	return bytes.Contains(part(size-128, 128), []byte(signature))
}
