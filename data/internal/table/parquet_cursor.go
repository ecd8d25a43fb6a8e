package table

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// A cursor walks the values of one column of a row group. Its errors are checked once a row.
type cursor struct {
	wanted bool
	pages  parquet.Pages
	page   parquet.Page
	rest   parquet.ValueReader // of the page; nil at its end
	unread int64               // values that the footer promises, beyond those in the buffer
	buffer []parquet.Value
	values []parquet.Value // the rest of the buffer
	fault  error           // of the row
	err    error           // of the file
}

func (c *cursor) more() bool {
	for len(c.values) == 0 && c.unread > 0 && c.err == nil {
		c.err = c.fill()
	}
	return len(c.values) > 0
}

// next returns a value that is good until the cursor is used again.
func (c *cursor) next() parquet.Value {
	if !c.more() {
		if c.err == nil {
			c.err = errors.New("a column ends before the rows do")
		}
		return parquet.Value{}
	}
	value := c.values[0]
	c.values = c.values[1:]
	return value
}

func (c *cursor) fill() (err error) {
	if c.rest == nil {
		parquet.Release(c.page)
		c.page = nil
		if c.page, err = nextPage(c.pages); err != nil {
			return err
		}
		c.rest = c.page.Values()
	}
	if c.buffer == nil {
		c.buffer = make([]parquet.Value, 256)
	}
	n, err := c.rest.ReadValues(c.buffer)
	c.values, c.unread = c.buffer[:n], c.unread-int64(n)
	switch {
	case err == io.EOF:
		c.rest = nil
		return nil
	case n == 0 && err == nil:
		return io.ErrNoProgress
	}
	return err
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
