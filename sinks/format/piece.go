package format

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Piece is one stored file, on the local disk. Its content must be as sluice wrote it: the caller
// holds it against its receipt's length and checksum. A merge finds a wrong count, a Parquet file that
// is cut and a page that fails its checksum, but other changes to Parquet can exhaust memory or panic.
type Piece struct {
	Name    string // its end tells the format and the codec
	Content *io.SectionReader
	Records int64 // by its receipt
}

// optionsByExtension has the format and the codec of every result of Format.Extension.
var optionsByExtension = func() map[string]Options {
	all := map[string]Options{}
	for _, name := range []string{"text", "json", "sequence", "avro", "parquet"} {
		for _, codec := range codecNames {
			o := Options{Name: name, Codec: codec}
			if extension := o.extension(); extension != "" {
				all[extension] = o
			}
		}
	}
	return all
}()

// extension is that of New(o), or "" if the format lacks the codec. It parses no schema.
func (o Options) extension() string {
	switch hadoop := newHadoopCodec(o.Codec).extension; {
	case o.Name == "text":
		return ".txt" + hadoop
	case o.Name == "json":
		return ".json" + hadoop
	case o.Name == "sequence":
		return hadoop + ".seq"
	case o.Name == "parquet":
		return newParquetSink(o).extension + ".parquet"
	case o.Codec == "lz4":
		return ""
	}
	return newAvroCodec(o.Codec).extension
}

// ExtensionOf returns the end of a name that Format.Extension made, such as ".txt.gz" or ".zst.parquet", or "" if it is none.
func ExtensionOf(name string) (longest string) {
	for extension := range optionsByExtension {
		if len(extension) > len(longest) && strings.HasSuffix(name, extension) {
			longest = extension
		}
	}
	return longest
}

// read calls use with the piece, whose Content then ends with ctx and has a position of its own.
// It takes any error of use for damage, unless that is ErrCannotJoin or reading has failed.
func (p Piece) read(ctx context.Context, use func(Piece) error) error {
	disk := &watchedReader{ctx: ctx, r: p.Content}
	p.Content = io.NewSectionReader(disk, 0, p.Content.Size())
	switch err := use(p); {
	case disk.err != nil:
		return fmt.Errorf("read %s: %w", p.Name, disk.err)
	case err == nil, errors.Is(err, ErrCannotJoin):
		return err
	case errors.Is(err, io.EOF):
		return &DamagedError{p.Name, io.ErrUnexpectedEOF}
	default:
		return &DamagedError{p.Name, err}
	}
}

func readEach(ctx context.Context, pieces []Piece, use func(Piece) error) error {
	for _, p := range pieces {
		if err := p.read(ctx, use); err != nil {
			return err
		}
	}
	return nil
}

type watchedReader struct {
	ctx context.Context
	r   io.ReaderAt
	err error
}

func (r *watchedReader) ReadAt(b []byte, offset int64) (n int, err error) {
	if err = r.ctx.Err(); err == nil {
		n, err = r.r.ReadAt(b, offset)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// fromStart reads the piece from its first byte.
func (p Piece) fromStart() *framing {
	size := p.Content.Size()
	return &framing{r: bufio.NewReaderSize(io.NewSectionReader(p.Content, 0, size), int(min(size, 16<<10)))}
}

// checkCount holds the records that were found against the receipt.
func (p Piece) checkCount(found int64) error {
	if found != p.Records {
		return fmt.Errorf("it has %d records, and its receipt says %d", found, p.Records)
	}
	return nil
}
