package format

import (
	"context"
	"hash/crc32"
	"io"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"sluice/internal/schema"
	"sluice/sinks/format/internal/columns"
)

const (
	minRowGroup = 1 << 20
	maxRowGroup = 128 << 20 // one HDFS block

	// largeCopies is how often a large record is in memory while it is encoded: as
	// a row, as a page before and after compression, and in its row group.
	largeCopies = 4

	// bareRun is how many blocks PackQuickly leaves uncompressed in a row.
	bareRun = 15
)

// parquetFormat spills rows, and turns them into columns only in Assemble. So
// an open file holds no memory, and row groups are large however many are open.
type parquetFormat struct {
	*parquetSink
	rows  appender
	table *columns.Table

	budget   int64
	rowGroup int64
	sizes    estimator
}

// parquetSink is what a sink's formats share, where it has one for each schema.
type parquetSink struct {
	codec     columns.Codec
	extension string
	int96     bool

	*assembly
	trialRoom *semaphore.Weighted
}

// assembly is the memory in which a sink's files, and its merges, become columns.
type assembly struct {
	capacity int64 // of memory
	memory   *semaphore.Weighted
	oversize sync.Mutex // held while an oversize record is copied
}

func newAssembly(memory int64) *assembly {
	capacity := max(memory, 1)
	return &assembly{capacity: capacity, memory: semaphore.NewWeighted(capacity)}
}

func newParquetSink(o Options) *parquetSink {
	p := &parquetSink{codec: columns.Codec{Codec: &parquet.Uncompressed}, int96: o.Int96, assembly: newAssembly(o.Memory)}
	p.trialRoom = semaphore.NewWeighted(maxGathered)
	switch o.Codec {
	case "gzip", "deflate": // the same compression; Parquet has it only in gzip's wrapper
		p.codec.Codec, p.extension = pageCodec{&parquet.Gzip, newCodec(newGzip)}, ".gz"
	case "snappy":
		p.codec.Codec, p.extension = pageCodec{&parquet.Snappy, newCodec(newSnappy)}, ".snappy"
	case "zstd":
		p.codec.Codec, p.extension = pageCodec{&parquet.Zstd, newCodec(newPageZstd)}, ".zst"
		p.codec.Huffman = pageCodec{&parquet.Zstd, newCodec(newHuffmanZstd)}
	case "lz4":
		p.codec.Codec, p.extension = pageCodec{&parquet.Lz4Raw, newCodec(newLZ4)}, ".lz4raw"
	}
	return p
}

func (s *parquetSink) newFormat(root *schema.Type, rows appender) *parquetFormat {
	p := &parquetFormat{parquetSink: s, rows: rows, table: columns.NewTable(root, s.codec, s.int96)}
	p.sizes.room = s.trialRoom
	p.budget = max(s.capacity, p.table.Overhead()+minRowGroup)
	// Half, so that one large file is encoded while another is sent.
	p.rowGroup = min(max(p.budget/2-p.table.Overhead(), minRowGroup, p.table.LeastRowGroup()), maxRowGroup)
	return p
}

// pageCodec compresses pages with our bounded set of compressors.
type pageCodec struct {
	compress.Codec
	pool *codec
}

func (c pageCodec) Encode(dst, src []byte) ([]byte, error) {
	if cap(dst) < len(src) {
		dst = *bufferFor(&dst, src)
	}
	return c.pool.compress(dst[:0], src)
}

func (p *parquetFormat) Extension() string { return p.extension + ".parquet" }

func (p *parquetFormat) Append(rows []byte, r *kgo.Record) ([]byte, error) {
	if p.isOversize(len(r.Value)) {
		p.oversize.Lock()
		defer p.oversize.Unlock()
	}
	start := len(rows)
	rows, err := p.rows(rows, r)
	p.table.Observe(rows[start:])
	return rows, err
}

func (p *parquetFormat) NewFile() File { return &parquetFile{parquetFormat: p} }

type parquetFile struct {
	*parquetFormat
	raw, spilled int64 // bytes of rows, and of their blocks
	largest      int   // of its blocks
	bare         []bareBlock
	metadata     Metadata

	// The estimate of its size goes by how well its rows compress.
	compressed int64   // what all blocks would take, had they been compressed
	shrinkage  float64 // of the last one that was
	bareLeft   int     // the blocks that may still go by that one
}

// Metadata is one key in the footer of a Parquet file.
type Metadata struct{ Key, Value string }

// NewFileWith is f.NewFile for a file with a key in its footer. Only parquet has a place for that.
func NewFileWith(f Format, m Metadata) File {
	if p, ok := f.(*parquetFormat); ok {
		return &parquetFile{parquetFormat: p, metadata: m}
	}
	return f.NewFile()
}

func (f *parquetFile) Pack(buf *[]byte, rows []byte, _ int) (block []byte, stored int, err error) {
	if len(rows) > largeBlock {
		stored, err = estimateLarge(f.table.Codec(), rows)
		return f.addBare(rows), stored, err
	}
	*buf = spill(*buf, rows)
	f.shrinkage, f.bareLeft = float64(len(*buf))/float64(len(rows)), bareRun
	f.addBlock(rows, *buf)
	stored, err = f.estimate(rows, len(*buf))
	return *buf, stored, err
}

// PackQuickly is f.Pack for a caller with scratch space to spare. It leaves most of a parquet file's blocks uncompressed.
func PackQuickly(f File, buf *[]byte, rows []byte, count int) (block []byte, stored int, err error) {
	p, ok := f.(*parquetFile)
	if !ok || p.bareLeft == 0 || len(rows) < BlockSize/2 || len(rows) > largeBlock {
		return f.Pack(buf, rows, count)
	}
	p.bareLeft--
	stored, err = p.estimate(rows, int(p.shrinkage*float64(len(rows))))
	return p.addBare(rows), stored, err
}

func (f *parquetFile) estimate(rows []byte, compressed int) (stored int, err error) {
	f.compressed += int64(compressed)
	return f.sizes.estimate(f.table, rows, compressed)
}

func (f *parquetFile) addBare(rows []byte) []byte {
	f.bare = append(f.bare, bareBlock{f.spilled, len(rows), crc32.ChecksumIEEE(rows)})
	f.addBlock(rows, rows)
	return rows
}

func (f *parquetFile) addBlock(rows, block []byte) {
	f.raw, f.spilled, f.largest = f.raw+int64(len(rows)), f.spilled+int64(len(block)), max(f.largest, len(block))
}

// needs returns the size of a file's row groups and the memory for writing it, given the bytes
// of its rows and of its largest block. A small file needs little, so that many are sent at once.
func (p *parquetFormat) needs(raw int64, largest int) (rowGroup, memory int64) {
	rowGroup = min(p.rowGroup, minRowGroup+2*raw)
	memory = p.table.Overhead() + rowGroup
	if largest > largeBlock {
		memory += largeCopies * int64(largest)
	}
	return rowGroup, min(memory, p.capacity)
}

func (f *parquetFile) Assemble(w io.Writer, blocks io.Reader) error {
	rowGroup, reserved := f.needs(f.raw, f.largest)
	if err := f.memory.Acquire(context.Background(), reserved); err != nil {
		return err
	}
	defer f.memory.Release(reserved)

	spilled := spillReader{blocks: blocks, bare: f.bare, largest: f.largest}
	counted := &countingWriter{Writer: w}
	file, err := f.table.NewWriter(counted, rowGroup)
	if err != nil {
		return err
	}
	if f.metadata.Key != "" {
		file.SetMetadata(f.metadata.Key, f.metadata.Value)
	}
	for {
		rows, err := spilled.next()
		if err != nil {
			return err
		} else if len(rows) == 0 {
			break
		}
		if err := f.write(file, rows); err != nil {
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	if f.raw >= 8*BlockSize && f.largest <= largeBlock {
		f.sizes.correct(f.compressed, counted.n)
	}
	return nil
}

// isOversize reports whether encoding so many bytes at once takes much more than the budget.
func (p *parquetFormat) isOversize(size int) bool {
	return size > 4<<20 && largeCopies*int64(size) > p.budget
}

// write keeps the copies of oversize rows from being in memory together with the next such
// record, which waits in Append. It never waits for the destination, whose turn comes after.
func (p *parquetFormat) write(file *columns.Writer, rows []byte) error {
	if !p.isOversize(len(rows)) {
		return file.Write(rows)
	}
	p.oversize.Lock()
	debug.FreeOSMemory() // the runtime's own limit gives way while it collects all the time
	err := file.Encode(rows)
	runtime.GC() // two collections empty the sync.Pool where the library keeps two of the copies
	debug.FreeOSMemory()
	p.oversize.Unlock()
	if err != nil {
		return err
	}
	return file.FlushIfFull()
}

type countingWriter struct {
	io.Writer
	n int64
}

func (c *countingWriter) Write(b []byte) (int, error) {
	n, err := c.Writer.Write(b)
	c.n += int64(n)
	return n, err
}
