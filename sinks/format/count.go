package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/parquet-go/parquet-go"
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
		var streams decompressor
		err = streams.copy(&lines, r, extension)
		return int64(lines), extension != ".txt" && !strings.HasSuffix(name, ".txt"+extension), err
	}
	return records, true, err
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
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
