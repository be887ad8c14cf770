package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"sluice/internal/schema"
	"sluice/sinks/format/internal/columns"
)

// maxSchema is how much of an Avro header or a Parquet footer is read to find its schema.
const maxSchema = 2 << 20

// ErrUnknownFile means that a file has none of the formats, or is damaged.
var ErrUnknownFile = errors.New("it is not a data file of a known format")

// Description is what a table over a file depends on. The codec is no part of it.
type Description struct {
	name       string          // as in Options
	textValues bool            // of a sequence file
	columns    []schema.Column // of avro and parquet
}

// Describe describes the files that a format writes.
func Describe(f Format) (Description, error) {
	var empty bytes.Buffer
	if err := f.NewFile().Assemble(&empty, strings.NewReader("")); err != nil {
		return Description{}, err
	}
	return DescribeFile(f.Extension(), bytes.NewReader(empty.Bytes()))
}

// DescribeFile reads a file's header or footer. The end of its name tells the format.
func DescribeFile(name string, file io.ReadSeeker) (d Description, err error) {
	var start []byte
	switch d.name = formatOf(name); d.name {
	case "":
		return d, ErrUnknownFile
	case "parquet":
		start, err = footerStart(file)
	case "avro":
		start, err = io.ReadAll(io.LimitReader(file, maxSchema))
	case "sequence":
		start, err = io.ReadAll(io.LimitReader(file, 4<<10))
	}
	if err != nil {
		return d, err
	}
	switch header := (&framing{r: bufio.NewReader(bytes.NewReader(start))}); d.name {
	case "parquet":
		d.columns, err = columns.InFooter(start)
	case "avro":
		d.columns, err = avroColumns(header)
	case "sequence":
		header.expect("SEQ\x06")
		header.skip(header.vint()) // the class of keys
		d.textValues, err = header.text(header.vint()) == "org.apache.hadoop.io.Text", header.err
	}
	if err != nil {
		return d, fmt.Errorf("%w: %w", ErrUnknownFile, err)
	}
	return d, nil
}

// formatOf returns the name of the format that a file's extensions stand for, or nothing.
func formatOf(file string) string {
	switch extension := path.Ext(file); extension {
	case ".gz", ".deflate", ".zst", ".snappy", ".lz4":
		file = strings.TrimSuffix(file, extension)
	}
	return map[string]string{".txt": "text", ".json": "json", ".seq": "sequence", ".avro": "avro", ".parquet": "parquet"}[path.Ext(file)]
}

// footerStart reads the part of a Parquet file that has the schema. The file ends
// with the footer, the footer's length and the magic.
func footerStart(file io.ReadSeeker) ([]byte, error) {
	var trailer [8]byte
	size, err := file.Seek(0, io.SeekEnd)
	end := size - int64(len(trailer))
	if err != nil {
		return nil, err
	} else if end < 0 {
		return nil, ErrUnknownFile
	}
	if err := readAt(file, trailer[:], end); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if string(trailer[4:]) != "PAR1" || length > end {
		return nil, ErrUnknownFile
	}
	start := make([]byte, min(length, maxSchema))
	return start, readAt(file, start, end-length)
}

func readAt(file io.ReadSeeker, b []byte, offset int64) error {
	_, err := file.Seek(offset, io.SeekStart)
	if err == nil {
		_, err = io.ReadFull(file, b)
	}
	return err
}

func avroColumns(header *framing) ([]schema.Column, error) {
	text := header.avroSchema()
	if header.err != nil {
		return nil, header.err
	}
	root, err := schema.ParseStored(text)
	if err != nil {
		return nil, err
	}
	return root.Flatten(), nil
}
