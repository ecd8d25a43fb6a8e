package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/heed/heed/internal/files"
)

// The library allocates whatever a file says that it needs, and on a damaged LZ4 page it doubles its buffer
// for ever. Running out of memory is no panic that can be recovered, so sizes are checked here first.

// maxPage is the most that one page may unpack to. Writers put up to a thousand rows in one, however large.
const maxPage = 1 << 30

var errSizes = errors.New("its sizes do not add up")

// readFooter returns the file's metadata.
func readFooter(file *io.SectionReader) (*format.FileMetaData, error) {
	var tail [8]byte
	if _, err := file.ReadAt(tail[:], file.Size()-8); err != nil || file.Size() < 12 || string(tail[4:]) != parquetMagic {
		return nil, errors.New("the Parquet file is cut off: its footer is missing; copy or download it again")
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	footer, err := section(file, file.Size()-8-size, size)
	var metadata format.FileMetaData
	if err == nil {
		_, err = decodeThrift(footer, &metadata)
	}
	return &metadata, damaged(err)
}

func damaged(err error) error {
	if err == nil || errors.Is(err, errExpands) {
		return err
	}
	return fmt.Errorf("the Parquet file is damaged: %w; copy or download it again", err)
}

func section(file *io.SectionReader, offset, size int64) ([]byte, error) {
	if offset < 0 || size < 0 || size > file.Size()-offset {
		return nil, errSizes
	}
	content := make([]byte, size)
	_, err := file.ReadAt(content, offset)
	return content, err
}

// decodeThrift returns the number of bytes that the value took.
func decodeThrift(text []byte, into any) (int, error) {
	in := &boundedThrift{new(thrift.CompactProtocol).NewReaderFromBytes(text), len(text)}
	err := thrift.NewDecoder(in).Decode(into)
	return in.BytesRead(), err
}

// boundedThrift refuses lists of more items than there are bytes to hold them.
type boundedThrift struct {
	thriftReader
	items int
}

// The interface has a method with its own name, which embedding it under that name would hide.
type thriftReader = thrift.Reader

func (b *boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if b.items -= int(list.Size); b.items < 0 {
		return thrift.List{}, errSizes
	}
	return list, err
}

// checkCodec names a codec that the library lacks.
func checkCodec(codec format.CompressionCodec) error {
	if codec == format.LZO || codec == format.Lz4 {
		return fmt.Errorf("the Parquet file uses the obsolete codec %v; write it with snappy, zstd, gzip, brotli or LZ4_RAW", codec)
	}
	return nil
}

// checkChunk checks that each page of a column unpacks to the size that it declares, and that there is room for it.
func checkChunk(file *io.SectionReader, column *format.ColumnMetaData, room *allowance) error {
	start := column.DataPageOffset
	if column.DictionaryPageOffset != 0 {
		start = column.DictionaryPageOffset
	}
	chunk, err := section(file, start, column.TotalCompressedSize)
	for err == nil && len(chunk) > 0 {
		var header format.PageHeader
		var n int
		if n, err = decodeThrift(chunk, &header); err != nil {
			return err
		}
		if chunk = chunk[n:]; header.CompressedPageSize < 0 || int(header.CompressedPageSize) > len(chunk) {
			return errSizes
		}
		err = checkPage(&header, chunk[:header.CompressedPageSize], column.Codec, room)
		chunk = chunk[header.CompressedPageSize:]
	}
	return err
}

func checkPage(header *format.PageHeader, page []byte, codec format.CompressionCodec, room *allowance) error {
	v2 := header.DataPageHeaderV2.V
	size, levels := int64(header.UncompressedPageSize), int64(v2.DefinitionLevelsByteLength)+int64(v2.RepetitionLevelsByteLength)
	values := max(header.DataPageHeader.V.NumValues, v2.NumValues, header.DictionaryPageHeader.V.NumValues)
	const bytesPerValue = 8
	need := size + bytesPerValue*int64(values)
	if levels < 0 || levels > min(size, int64(len(page))) {
		return errSizes
	}
	if err := room.spend(need); err != nil {
		return err
	}
	if need > maxPage {
		return fmt.Errorf("a page is larger than the limit of %d MiB, which smaller row groups would mend", maxPage>>20)
	}
	if page, size = page[levels:], size-levels; len(page) == 0 || v2.IsCompressed.Valid && !v2.IsCompressed.V {
		return nil
	}
	got, err := unpackedSize(codec, page, size)
	if err == nil && got > size {
		return errSizes
	}
	return err
}

// unpackedSize may stop counting at one more than most.
func unpackedSize(codec format.CompressionCodec, page []byte, most int64) (int64, error) {
	var n int
	var err error
	switch codec {
	case format.Snappy:
		n, err = snappy.DecodedLen(page)
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(page, make([]byte, most))
	case format.Gzip, format.Zstd:
		in, err := files.Decompress(bytes.NewReader(page))
		if err != nil {
			return 0, err
		}
		defer in.Close()
		return io.Copy(io.Discard, io.LimitReader(in, most+1))
	case format.Brotli:
		return io.Copy(io.Discard, io.LimitReader(brotli.NewReader(bytes.NewReader(page)), most+1))
	}
	return int64(n), err
}
