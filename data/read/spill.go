package read

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/klauspost/compress/snappy"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// A Spill keeps the text of episodes in a temporary file once a budget of memory is used up, so that a data set needn't fit in memory.
// Parquet can't serve as it is: its rows can only be read by the page, and an epoch takes them in a random order.
//
// Such an episode reads its text again for each use. The file has no name, so nothing outlives the process.
type Spill struct {
	Budget int // the bytes of text that stay in memory

	file *os.File
	out  *bufio.Writer
	size int64
}

// put moves the episode's turns, tools and columns to the file, unless there is still room for them.
func (s *Spill) put(e *data.Episode) (err error) {
	text := encode(e)
	if s.Budget -= len(text); s.Budget >= 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "heed-rows-"); err != nil {
			return spillError(err)
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return spillError(err)
		}
	}
	if s.out == nil {
		s.out = bufio.NewWriterSize(s.file, 1<<20)
	}
	text = snappy.Encode(nil, text)
	if _, err := s.out.Write(text); err != nil {
		return spillError(err)
	}
	at, size := s.size, len(text)
	e.Offload(func(whole *data.Episode) { s.load(whole, at, size) })
	s.size += int64(size)
	return nil
}

func (s *Spill) load(e *data.Episode, at int64, size int) {
	text := make([]byte, size)
	_, err := s.file.ReadAt(text, at)
	if err == nil {
		text, err = snappy.Decode(nil, text)
	}
	if err != nil {
		panic(spillError(err))
	}
	decode(e, text)
}

// flush comes before any use of the episodes.
func (s *Spill) flush() error {
	if s == nil || s.out == nil {
		return nil
	}
	defer func() { s.out = nil }() // the episodes keep s, and need no buffer
	return spillError(s.out.Flush())
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the data set is too large to hold in memory, and its temporary file failed: %w; "+
		"set TMPDIR to a folder on a disk with room", err)
}

// encode writes what a row that was just read has: lengths, each before its bytes.
func encode(e *data.Episode) []byte {
	text := make([]byte, 0, 4096)
	number := func(n int) { text = binary.AppendUvarint(text, uint64(n)) }
	field := func(s string) { text = append(binary.AppendUvarint(text, uint64(len(s))), s...) }
	field(string(e.Tools))
	field(e.Instruction)
	number(len(e.Turns))
	for _, t := range e.Turns {
		field(t.Role)
		field(t.Content)
		field(string(t.Extra))
		if text = append(text, 0); t.Trained {
			text[len(text)-1] = 1
		}
		number(len(t.Masked))
		for _, x := range t.Masked {
			number(x.Start)
			number(x.End)
		}
		number(len(t.Admissible))
		for _, action := range t.Admissible {
			field(action)
		}
	}
	for name, value := range e.Columns {
		field(name)
		field(string(value))
	}
	return text
}

func decode(e *data.Episode, text []byte) {
	all, at := string(text), 0
	number := func() int {
		n, size := binary.Uvarint(text[at:])
		at += size
		return int(n)
	}
	field := func() string {
		n := number()
		at += n
		return all[at-n : at]
	}
	raw := func() jsonval.Value {
		if n := len(field()); n > 0 {
			return slices.Clip(text[at-n : at])
		}
		return nil
	}
	e.Tools, e.Instruction = raw(), field()
	e.Turns, e.Columns = make([]data.Turn, number()), jsonval.Record{}
	for i := range e.Turns {
		t := data.Turn{Role: field(), Content: field(), Extra: raw(), Trained: number() == 1}
		for range number() {
			t.Masked = append(t.Masked, data.Extent{Start: number(), End: number()})
		}
		for range number() {
			t.Admissible = append(t.Admissible, field())
		}
		e.Turns[i] = t
	}
	for at < len(text) {
		name := field()
		e.Columns[name] = raw()
	}
}
