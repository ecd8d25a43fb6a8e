package data

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// A cursor walks the values of one column of a row group. Its error is checked once a row.
type cursor struct {
	pages  parquet.Pages
	page   parquet.Page
	unread int64 // values that the footer promises, in pages still to come
	buffer []parquet.Value
	values []parquet.Value // the rest of the page
	err    error
}

func (c *cursor) more() bool {
	for len(c.values) == 0 && c.unread > 0 && c.err == nil {
		if err := c.readPage(); err != nil {
			c.err = fmt.Errorf("the Parquet file is damaged: %w", err)
		}
	}
	return len(c.values) > 0
}

// next returns a value that is good until the cursor is used again.
func (c *cursor) next() parquet.Value {
	if !c.more() {
		if c.err == nil {
			c.err = errors.New("the Parquet file is damaged: the column ends before the rows do")
		}
		return parquet.Value{}
	}
	value := c.values[0]
	c.values = c.values[1:]
	return value
}

func (c *cursor) readPage() (err error) {
	parquet.Release(c.page)
	c.page = nil
	if c.page, err = nextPage(c.pages); err != nil {
		return err
	}
	c.buffer = c.buffer[:0]
	for values := c.page.Values(); err == nil; {
		c.buffer = slices.Grow(c.buffer, 1024)
		var n int
		n, err = values.ReadValues(c.buffer[len(c.buffer):cap(c.buffer)])
		c.buffer = c.buffer[:len(c.buffer)+n]
		if n == 0 && err == nil {
			err = io.ErrNoProgress
		}
	}
	if err != io.EOF {
		return err
	}
	c.values, c.unread = c.buffer, c.unread-int64(len(c.buffer))
	return nil
}

// nextPage reads on after one panic, because pyarrow can write a version 2 page with no values and the
// library panics on it. If the page did hold values, the column comes up short, which is an error.
func nextPage(pages parquet.Pages) (page parquet.Page, err error) {
	defer func() {
		if recover() != nil {
			page, err = pages.ReadPage()
		}
	}()
	return pages.ReadPage()
}

func (c *cursor) close() {
	parquet.Release(c.page)
	c.pages.Close()
}
