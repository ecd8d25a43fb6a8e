package table

import (
	"io"

	"github.com/heed/heed/internal/files"
)

func isCompressed(file io.ReaderAt) bool {
	var head [6]byte
	n, _ := file.ReadAt(head[:], 0) // a shorter file has no mark
	return files.Compression(head[:n]) != ""
}

// unpacked returns the file's content and its size. A compressed file is first unpacked to nowhere, so that one
// that is cut off, damaged or endless is refused before any of it is held.
func (r *reader) unpacked(file *io.SectionReader) (content io.ReadCloser, size int64, err error) {
	open := func() (io.ReadCloser, error) { return files.Decompress(io.NewSectionReader(file, 0, file.Size())) }
	if content, err = open(); err != nil || !isCompressed(file) {
		return content, file.Size(), err
	}
	defer content.Close()
	switch size, err = io.Copy(io.Discard, io.LimitReader(cancellable{r.ctx, content}, int64(r.room)+1)); {
	case err != nil:
		return nil, 0, err
	case size > int64(r.room):
		return nil, 0, errExpands
	}
	content, err = open()
	return content, size, err
}
