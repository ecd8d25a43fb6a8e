package files

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Compression names the format of a file that starts with head: "gzip", "zstd", "xz", or "" if it is not compressed.
// Six bytes are enough.
func Compression(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) >= 4 && head[0]>>4 == 5 && string(head[1:4]) == "\x2a\x4d\x18": // pzstd starts with a frame to skip
		return "zstd"
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return "xz"
	}
	return ""
}

// Decompress returns what r holds, going by its first bytes and not by a name. What is not compressed passes unchanged.
// Errors, also those of reading, say what is wrong with the file and what to do. Close does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReader(r)
	head, _ := in.Peek(6)
	d := decompressor{format: Compression(head), close: func() {}}
	var err error
	switch d.format {
	case "":
		return io.NopCloser(in), nil
	case "gzip":
		d.from, err = gzip.NewReader(in)
	case "xz":
		d.from, err = xz.NewReader(in)
	case "zstd":
		const window = 128 << 20 // the most that zstd itself unpacks unasked
		var z *zstd.Decoder
		z, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
		d.from, d.close = z, z.Close
	}
	if err != nil {
		return nil, d.explain(err)
	}
	return d, nil
}

type decompressor struct {
	format string
	from   io.Reader
	close  func()
}

func (d decompressor) Read(p []byte) (int, error) {
	n, err := d.from.Read(p)
	if err != nil && err != io.EOF {
		err = d.explain(err)
	}
	return n, err
}

func (d decompressor) Close() error {
	d.close()
	return nil
}

func (d decompressor) explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s file is cut off; copy or download it again", d.format)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errors.New("the zstd file needs a window of more than 128 MiB; unpack it first, with `zstd -d --long=31`")
	}
	return fmt.Errorf("the %s file is damaged: %w; copy or download it again", d.format, err)
}
