package table

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// A compression is a way to pack a stream.
type compression struct {
	name string
	open func(io.Reader) (io.ReadCloser, error)
}

func openGzip(in io.Reader) (io.ReadCloser, error) { return gzip.NewReader(in) }

func openZstd(in io.Reader) (io.ReadCloser, error) {
	const window = 128 << 20 // the most that zstd itself unpacks unasked
	decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// compressionOf is nil for a file that is not packed.
func compressionOf(file io.ReaderAt) *compression {
	var mark [4]byte
	file.ReadAt(mark[:], 0) // a shorter file has no mark
	switch {
	case string(mark[:2]) == "\x1f\x8b":
		return &compression{"gzip", openGzip}
	case string(mark[:]) == "\x28\xb5\x2f\xfd", mark[0]>>4 == 5 && string(mark[1:]) == "\x2a\x4d\x18": // pzstd starts with a frame to skip
		return &compression{"zstd", openZstd}
	}
	return nil
}

// unpacked returns the file's content and its size. A packed file is first unpacked to nowhere, so that one
// that is cut off, damaged or endless is refused before any of it is held.
func (r *reader) unpacked(file *io.SectionReader) (content io.ReadCloser, size int64, err error) {
	whole := func() io.Reader { return io.NewSectionReader(file, 0, file.Size()) }
	c := compressionOf(file)
	if c == nil {
		return io.NopCloser(whole()), file.Size(), nil
	}
	size, err = measure(c.open, cancellable{r.ctx, whole()}, int64(r.room))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("the %s file is cut off; copy or download it again", c.name)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		err = errors.New("the zstd file needs a window of more than 128 MiB; unpack it first, with `zstd -d --long=31`")
	case err != nil:
		err = fmt.Errorf("the %s file is damaged: %w; copy or download it again", c.name, err)
	case size > int64(r.room):
		err = errExpands
	default:
		content, err = c.open(whole())
	}
	return content, size, cmp.Or(r.ctx.Err(), err)
}

// measure counts the bytes that packed unpacks to, and stops at one more than most.
func measure(open func(io.Reader) (io.ReadCloser, error), packed io.Reader, most int64) (int64, error) {
	in, err := open(packed)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	return io.Copy(io.Discard, io.LimitReader(in, most+1))
}
