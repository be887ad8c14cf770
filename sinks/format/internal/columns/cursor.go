package columns

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// cursor gives the values of one column in one row group, nulls included. It holds one page, and the dictionary.
type cursor struct {
	pages  parquet.Pages
	unread int64 // values in the pages to come

	page   parquet.Page
	values parquet.ValueReader
	inPage int64           // values that have not been moved to buffer
	next   []parquet.Value // the rest of buffer, which points into the page
	buffer [32]parquet.Value
}

func (c *cursor) open(chunk parquet.ColumnChunk) {
	c.pages, c.unread = chunk.Pages(), chunk.NumValues()
}

// close gives the library its buffers back.
func (c *cursor) close() {
	if c.pages != nil {
		parquet.Release(c.page)
		_ = c.pages.Close() // it closes no file, and cannot fail
		*c = cursor{}
	}
}

func (c *cursor) endsPage() bool { return len(c.next) == 0 && c.inPage == 0 }

func (c *cursor) isDone() bool { return c.endsPage() && c.unread == 0 }

// fill puts a value at least into next. Those that were there before are no longer valid.
func (c *cursor) fill() (err error) {
	for c.inPage == 0 {
		parquet.Release(c.page)
		if c.page, err = c.pages.ReadPage(); err != nil {
			return err
		}
		c.values, c.inPage = c.page.Values(), c.page.NumValues()
		c.unread -= c.inPage
	}
	n, err := c.values.ReadValues(c.buffer[:])
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if n == 0 {
		return errColumns
	}
	c.next, c.inPage = c.buffer[:n], c.inPage-int64(n)
	return nil
}

// held returns the bytes of the page and the dictionary.
func (c *cursor) held() int64 {
	if c.page == nil {
		return 0
	} else if dictionary := c.page.Dictionary(); dictionary != nil {
		return c.page.Size() + dictionary.Size()
	}
	return c.page.Size()
}
