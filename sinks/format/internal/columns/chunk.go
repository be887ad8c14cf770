package columns

import (
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// chunk is the finished pages of one column in the open row group.
type chunk struct {
	pages      []storedPage
	dictionary *dictionary // nil if no page can refer to one
	rows       int64
	bounds     bounds

	meta      format.ColumnMetaData
	index     format.ColumnIndex
	locations []format.PageLocation // without their offsets
}

func (c *chunk) addPage(e *pageEncoder, p page) error {
	stored, err := e.store(&format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(p.values), Encoding: p.encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(p.nulls)},
	})}, p.content, p.codec)
	if err != nil {
		return err
	}
	c.pages = append(c.pages, stored)
	c.count(format.DataPage, p.encoding, stored, p.content)
	c.meta.NumValues += int64(p.values)
	c.meta.Statistics.NullCount += int64(p.nulls)

	c.locations = append(c.locations, format.PageLocation{CompressedPageSize: int32(stored.size()), FirstRowIndex: c.rows})
	c.rows += p.rows
	c.index.NullPages, c.index.NullCounts = append(c.index.NullPages, p.nulls == p.values), append(c.index.NullCounts, int64(p.nulls))
	c.index.MinValues, c.index.MaxValues = append(c.index.MinValues, p.bounds.least), append(c.index.MaxValues, p.bounds.greatest)
	return nil
}

// count adds a page to the sizes and the encodings. By those a reader tells whether the dictionary has all of the chunk's values.
func (c *chunk) count(typ format.PageType, encoding format.Encoding, stored storedPage, content []byte) {
	m := &c.meta
	m.TotalCompressedSize += stored.size()
	m.TotalUncompressedSize += int64(len(stored.header) + len(content))
	if !slices.Contains(m.Encoding, encoding) {
		m.Encoding = append(m.Encoding, encoding)
	}
	for i, known := range m.EncodingStats {
		if known.PageType == typ && known.Encoding == encoding {
			m.EncodingStats[i].Count++
			return
		}
	}
	m.EncodingStats = append(m.EncodingStats, format.PageEncodingStats{PageType: typ, Encoding: encoding, Count: 1})
}

// finish puts the dictionary's page first, and says where each page is, given where the chunk begins in the file.
func (c *chunk) finish(e *pageEncoder, offset int64) error {
	if d := c.dictionary; d != nil && len(d.starts) > 0 {
		stored, err := e.store(&format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{
			NumValues: int32(len(d.starts)), Encoding: format.Plain,
		})}, d.plain, e.codec)
		if err != nil {
			return err
		}
		c.pages = slices.Insert(c.pages, 0, stored)
		c.count(format.DictionaryPage, format.Plain, stored, d.plain)
		c.meta.DictionaryPageOffset, offset = offset, offset+stored.size()
	}
	c.meta.DataPageOffset = offset
	for i := range c.locations {
		c.locations[i].Offset, offset = offset, offset+int64(c.locations[i].CompressedPageSize)
	}
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = c.bounds.least, c.bounds.greatest
	return nil
}
