package format

import (
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
)

// lines is a file with no header and no trailer. Compressed, it is a run of
// whole streams, which Hadoop's codecs and gzip read as one.
type lines struct {
	extension string
	codec     hadoopCodec
}

func (l *lines) Extension() string { return l.extension + l.codec.extension }

// NewFile returns the format itself, since a file has no state.
func (l *lines) NewFile() File { return l }

func (l *lines) Pack(buf *[]byte, rows []byte, _ int) (block []byte, stored int, err error) {
	if l.codec.codec == nil {
		return rows, len(rows), nil
	}
	buf = bufferFor(buf, rows)
	*buf, err = l.codec.compress((*buf)[:0], rows)
	return *buf, len(*buf), err
}

func (*lines) Assemble(w io.Writer, blocks io.Reader) error {
	_, err := io.Copy(w, blocks)
	return err
}

// text is each body, untouched, and a line feed.
type text struct{ lines }

func (*text) Append(rows []byte, r *kgo.Record) ([]byte, error) {
	return append(append(rows, r.Value...), '\n'), nil
}
