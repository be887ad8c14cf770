package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/pierrec/lz4/v4"
)

// maxFooter is how much of a Parquet file's end is kept, to find its footer in.
const maxFooter = 16 << 20

var errMalformed = errors.New("it is not laid out as its format demands")

// Count reads a file that one of the formats wrote, and returns its number of
// records. The end of its name tells the format. Exact is false for text, where
// a body may hold line feeds, so that there may be fewer records than counted.
func Count(name string, size int64, file io.Reader) (records int64, exact bool, err error) {
	r := bufio.NewReaderSize(file, 64<<10)
	switch extension := path.Ext(name); extension {
	case ".parquet":
		records, err = countParquet(r, size)
	case ".avro":
		records, err = countAvro(&framing{r: r})
	case ".seq":
		records, err = countSequence(&framing{r: r})
	default:
		var lines lineCounter
		err = decompress(&lines, r, extension)
		return int64(lines), extension != ".txt" && !strings.HasSuffix(name, ".txt"+extension), err
	}
	return records, true, err
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

func decompress(w io.Writer, r *bufio.Reader, extension string) error {
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := decompressPiece(w, r, extension); err != nil {
			return err
		}
	}
}

// decompressPiece reads one stream or block at least.
func decompressPiece(w io.Writer, r *bufio.Reader, extension string) (err error) {
	var plain io.Reader = r
	switch extension {
	case ".gz":
		plain, err = gzip.NewReader(r)
	case ".deflate":
		plain, err = zlib.NewReader(r)
	case ".zst":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
		if err != nil {
			return err
		}
		defer decoder.Close()
		plain = decoder
	case ".snappy", ".lz4":
		plain, err = hadoopBlock(r, extension)
	}
	if err == nil {
		_, err = io.Copy(w, plain)
	}
	return err
}

// hadoopBlock undoes hadoopFramed for one block.
func hadoopBlock(r *bufio.Reader, extension string) (io.Reader, error) {
	f := framing{r: r}
	rawSize, packedSize := f.int32(), f.int32()
	if f.err == nil && (rawSize < 0 || rawSize > hadoopChunk || packedSize < 0 || packedSize > 2*hadoopChunk) {
		f.err = errMalformed
	}
	packed := f.bytes(packedSize)
	if f.err != nil {
		return nil, f.err
	}
	raw := make([]byte, rawSize)
	if extension == ".lz4" {
		n, err := lz4.UncompressBlock(packed, raw)
		return bytes.NewReader(raw[:max(n, 0)]), err
	}
	if n, err := s2.DecodedLen(packed); err != nil || n != len(raw) {
		return nil, errMalformed
	}
	raw, err := s2.Decode(raw, packed)
	return bytes.NewReader(raw), err
}

func countAvro(f *framing) (records int64, err error) {
	f.avroSchema()
	marker := string(f.bytes(int64(len(syncMarker{}))))
	for f.more() {
		records += f.long()
		f.skip(f.long())
		f.expect(marker)
	}
	return records, f.err
}

func countSequence(f *framing) (records int64, err error) {
	f.expect("SEQ\x06")
	f.skip(f.vint()) // the classes of keys and values
	f.skip(f.vint())
	compressed := string(f.bytes(2)) == "\x01\x01"
	if compressed {
		f.skip(f.vint())
	}
	f.expect("\x00\x00\x00\x00") // no metadata
	marker := string(f.bytes(int64(len(syncMarker{}))))
	for f.more() {
		if length := f.int32(); length != -1 {
			f.skip(4 + length)
			records++
		} else if f.expect(marker); compressed {
			records += f.vint()
			for range 4 {
				f.skip(f.vint())
			}
		}
	}
	return records, f.err
}

// countParquet parses nothing until the file has ended without an error.
func countParquet(r io.Reader, size int64) (int64, error) {
	if _, err := io.CopyN(io.Discard, r, max(size-maxFooter, 0)); err != nil {
		return 0, err
	}
	tail, err := io.ReadAll(io.LimitReader(r, maxFooter+1))
	if err != nil {
		return 0, err
	}
	file, err := parquet.OpenFile(bytes.NewReader(tail), int64(len(tail)),
		parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return 0, fmt.Errorf("reading its footer: %w", err)
	}
	return file.NumRows(), nil
}
