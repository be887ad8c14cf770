package snapshots

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

const (
	trailerSize = 8        // the footer's length, and PAR1
	usualFooter = 64 << 10 // is read with one call
	maxFooter   = 64 << 20
)

// UnusableError is a data file that can never join its table.
type UnusableError struct{ Reason string }

func (e *UnusableError) Error() string { return e.Reason }

func unusable(format string, args ...any) error { return &UnusableError{fmt.Sprintf(format, args...)} }

// readFooter reads that of a published Parquet file, and holds the file against its receipt's length and count.
func readFooter(ctx context.Context, root *rootdir.Dir, f receipt.File) (*metadata.FileMetaData, error) {
	opened, err := root.FS().Open(ctx, root.Path(f.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, unusable("it is gone, perhaps removed as an orphan while it waited")
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	file, ok := opened.(io.ReadSeeker)
	if !ok {
		return nil, fmt.Errorf("%s cannot read the end of a file: %w", root, errors.ErrUnsupported)
	}
	if size, err := file.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	} else if size != f.Size || size < trailerSize {
		return nil, unusable("it has %d bytes, and was written with %d", size, f.Size)
	}
	tail, err := readTail(file, min(f.Size, usualFooter))
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerSize:])) + trailerSize
	if string(tail[len(tail)-4:]) != "PAR1" || length > min(f.Size, maxFooter) {
		return nil, unusable("it does not end as a Parquet file does")
	} else if length > int64(len(tail)) {
		if tail, err = readTail(file, length); err != nil {
			return nil, err
		}
	}
	footer, err := metadata.NewFileMetaData(tail[int64(len(tail))-length:len(tail)-trailerSize], nil)
	if err != nil {
		return nil, unusable("its footer is damaged: %v", err)
	} else if footer.NumRows != f.Records {
		return nil, unusable("it holds %d records, and its receipt says %d", footer.NumRows, f.Records)
	}
	return footer, nil
}

func readTail(file io.ReadSeeker, length int64) ([]byte, error) {
	tail := make([]byte, length)
	_, err := file.Seek(-length, io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, tail)
	}
	return tail, err
}
