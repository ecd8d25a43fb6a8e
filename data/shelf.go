package data

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/klauspost/compress/snappy"
)

// A Shelf keeps the text of episodes in a temporary file once a budget of memory is used up, so that a data set needn't fit in memory.
// Parquet can't serve as it is: its rows can only be read by the page, and an epoch takes them in a random order.
//
// A shelved episode behaves as any other, and reads its text again for each use. The file has no name, so nothing outlives the process.
type Shelf struct {
	Budget int // the bytes of text that stay in memory

	file *os.File
	out  *bufio.Writer
	size int64
}

// shelved is where an episode's text lies.
type shelved struct {
	file     *os.File
	at       int64
	size     int32
	Stepwise bool // its admissible actions have been moved to its turns
}

// Put moves the episode's turns, tools and columns to the file, unless there is still room for them.
func (s *Shelf) Put(e *Episode) (err error) {
	text := e.encode()
	if s.Budget -= len(text); s.Budget >= 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "heed-rows-"); err != nil {
			return shelfError(err)
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return shelfError(err)
		}
		s.out = bufio.NewWriterSize(s.file, 1<<20)
	}
	text = snappy.Encode(nil, text)
	if _, err := s.out.Write(text); err != nil {
		return shelfError(err)
	}
	e.Turns, e.Tools, e.Columns, e.Instruction = nil, nil, nil, ""
	e.Shelved, s.size = shelved{file: s.file, at: s.size, size: int32(len(text))}, s.size+int64(len(text))
	return nil
}

// Flush comes before any use of the episodes.
func (s *Shelf) Flush() error {
	if s == nil || s.out == nil {
		return nil
	}
	return shelfError(s.out.Flush())
}

func shelfError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the data set is too large to hold in memory, and its temporary file failed: %w; set TMPDIR to a folder on a disk with room", err)
}

// Whole is the episode with its text: itself, or a copy if it is shelved.
func (e *Episode) Whole() *Episode {
	if e.Shelved.file == nil {
		return e
	}
	text := make([]byte, e.Shelved.size)
	_, err := e.Shelved.file.ReadAt(text, e.Shelved.at)
	if err == nil {
		text, err = snappy.Decode(nil, text)
	}
	if err != nil {
		panic(shelfError(err))
	}
	c := *e
	c.Shelved = shelved{}
	c.decode(text)
	if c.Task != "" && c.TaskSource != NotInPrompt {
		c.locateTask()
	}
	if e.Shelved.Stepwise {
		_ = c.ReadAdmissible() // it was checked when the episode was planned
	}
	return &c
}

// encode writes what a row that was just read has: lengths, each before its bytes.
func (e *Episode) encode() []byte {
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
	}
	for name, value := range e.Columns {
		field(name)
		field(string(value))
	}
	return text
}

func (e *Episode) decode(text []byte) {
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
	raw := func() RawValue {
		if n := len(field()); n > 0 {
			return slices.Clip(text[at-n : at])
		}
		return nil
	}
	e.Tools, e.Instruction = raw(), field()
	e.Turns, e.Columns = make([]Turn, number()), Record{}
	for i := range e.Turns {
		e.Turns[i] = Turn{Role: field(), Content: field(), Extra: raw(), Trained: number() == 1}
	}
	for at < len(text) {
		name := field()
		e.Columns[name] = raw()
	}
}
