package format

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/semaphore"
)

// ErrCannotJoin means that a piece cannot be in one file with those before it.
var ErrCannotJoin = errors.New("it cannot be in one file with those before it")

var errChanged = errors.New("it has changed since the merge began")

// DamagedError names a piece that is not well formed, or lacks the records that it should have.
type DamagedError struct {
	Name string
	Err  error
}

func (e *DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Name, e.Err) }
func (e *DamagedError) Unwrap() error { return e.Err }

// Merger makes one file of many that sluice has written. It goes by the files alone, whatever
// the sink's settings are now. It is safe for concurrent use, and writes one merge at a time.
type Merger struct {
	assembly *assembly
	turn     *semaphore.Weighted
}

// NewMerger returns a merger for a sink. If the sink's format is parquet, merges share its
// Options.Memory with the files that it assembles. Otherwise, and with a nil format, they have memory bytes.
func NewMerger(sink Format, memory int64) *Merger {
	m := &Merger{assembly: newAssembly(memory), turn: semaphore.NewWeighted(1)}
	if parquet, ok := sink.(*parquetFormat); ok {
		m.assembly = parquet.assembly
	}
	return m
}

// Merge is one merged file in the making, used by one goroutine at a time.
// It keeps the widest schema, and nothing else of a piece's content.
type Merge struct {
	merger    *Merger
	extension string
	pieces    []Piece
	joiner    joiner // nil until there is a piece
}

// joiner is the part of a merge that knows the format.
type joiner interface {
	// admit reads a piece's header or footer. After an error the joiner is as it was.
	admit(p Piece) error
	// join writes the file, from pieces that were admitted.
	join(ctx context.Context, w io.Writer, pieces []Piece) error
}

// NewMerge starts a file.
func (m *Merger) NewMerge() *Merge { return &Merge{merger: m} }

// Add reads a piece's header or footer, and makes it the last of the merge. The piece must stay readable
// until the last Write. After an error the merge is unchanged. The error is ErrCannotJoin, which
// the first piece never gets, a *DamagedError, or one of reading the piece's Content.
func (m *Merge) Add(p Piece) error {
	extension, joiner := ExtensionOf(p.Name), m.joiner
	switch {
	case extension == "":
		return &DamagedError{p.Name, ErrUnknownFile}
	case joiner == nil:
		joiner = m.merger.newJoiner(optionsByExtension[extension])
	case extension != m.extension:
		return ErrCannotJoin
	}
	if err := p.read(context.Background(), joiner.admit); err != nil {
		return err
	}
	m.extension, m.joiner, m.pieces = extension, joiner, append(m.pieces, p)
	return nil
}

func (m *Merger) newJoiner(o Options) joiner {
	switch o.Name {
	case "parquet":
		return &parquetJoiner{codec: o.Codec, assembly: m.assembly}
	case "avro":
		return &avroJoiner{codec: o.Codec, marker: newSyncMarker()}
	case "sequence":
		return &sequenceJoiner{codec: o.Codec, marker: newSyncMarker()}
	}
	return &linesJoiner{codec: o.Codec, mayHaveLineFeeds: o.Name == "text"}
}

// Write writes all records of the pieces, in order, as one file of their extension. It may be called
// again, and gives the same bytes. Its error is a *DamagedError, one of reading a piece's Content,
// or that of w or ctx as it is. What w has got by then is to be thrown away.
func (m *Merge) Write(ctx context.Context, w io.Writer) error {
	if m.joiner == nil {
		return errors.New("a merge needs a file at least")
	}
	if err := m.merger.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.merger.turn.Release(1)
	out := &watchedWriter{ctx: ctx, w: w}
	err := m.joiner.join(ctx, out, m.pieces)
	switch {
	case out.err != nil:
		return out.err
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	}
	return err
}

// watchedWriter keeps its error, which on its way up is wrapped, or taken for the damage of a piece.
type watchedWriter struct {
	ctx context.Context
	w   io.Writer
	err error
}

func (w *watchedWriter) Write(b []byte) (n int, _ error) {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err == nil {
		n, w.err = w.w.Write(b)
	}
	return n, w.err
}

// blockWriter packs rows into blocks of the usual size, for the formats that store blocks as they are packed.
type blockWriter struct {
	w    io.Writer
	file File
	buf  []byte

	rows  []byte
	count int
}

// newBlockWriter writes the file's header.
func newBlockWriter(w io.Writer, file File) (*blockWriter, error) {
	return &blockWriter{w: w, file: file}, file.Assemble(w, io.MultiReader())
}

// endRow is called when a row has been added to rows.
func (b *blockWriter) endRow() error {
	if b.count++; len(b.rows) < BlockSize {
		return nil
	}
	return b.flush()
}

func (b *blockWriter) flush() error {
	if b.count == 0 {
		return nil
	}
	block, _, err := b.file.Pack(&b.buf, b.rows, b.count)
	if err == nil {
		_, err = b.w.Write(block)
	}
	b.rows, b.count = emptied(b.rows), 0
	return err
}

// emptied returns a buffer for the next rows, which is not this one if it has held a large record.
func emptied(rows []byte) []byte {
	if cap(rows) > 2*largeBlock {
		return nil
	}
	return rows[:0]
}
