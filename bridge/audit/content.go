package audit

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"sluice/sinks/format"
	"sluice/sinks/rootdir"
)

// checkFile holds one file against its receipt. Found has the lengths that a listing gave.
func (v *verification) checkFile(ctx context.Context, root *rootdir.Dir, f rootdir.File, found map[string]int64) (FaultKind, string) {
	var err error
	size, seen := found[f.Path]
	if !seen { // it may hold dead letters, or still be staged
		size, err = root.Size(ctx, f)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Missing, fmt.Sprintf("the file is gone, with its %d records; restore it, or leave --files off if files are moved on purpose", f.Records)
	case err != nil:
		return Unreadable, err.Error()
	case size != f.Size:
		return Length, fmt.Sprintf("the file has %d bytes, and was written with %d", size, f.Size)
	case v.opts.Deep:
		return v.readBack(ctx, root, f)
	}
	return "", ""
}

func (v *verification) readBack(ctx context.Context, root *rootdir.Dir, f rootdir.File) (FaultKind, string) {
	file, err := root.Open(ctx, f)
	if err != nil {
		return Unreadable, err.Error()
	}
	defer file.Close()
	r := &checksumReader{file: file, want: f.CRC32C, progress: v.opts.Progress}
	records, exact, malformed := format.Count(f.Path, f.Size, r)
	switch _, err := io.Copy(io.Discard, r); {
	case errors.Is(err, errChanged):
		return Checksum, fmt.Sprintf("the file has changed: its CRC-32C is %08x, and was %08x when it was written", r.sum, r.want)
	case err != nil:
		return Unreadable, err.Error()
	case malformed != nil:
		return Count, "the file is as it was written, but its records cannot be counted: " + malformed.Error()
	case records < f.Records || exact && records > f.Records:
		return Count, fmt.Sprintf("the file holds %d records, and its receipt says %d", records, f.Records)
	}
	return "", ""
}

var errChanged = errors.New("the checksum differs")

// checksumReader reads a file, and ends with errChanged in place of io.EOF if its checksum is another.
type checksumReader struct {
	file      io.Reader
	sum, want uint32
	err       error
	progress  *Progress
}

func (c *checksumReader) Read(p []byte) (n int, _ error) {
	if c.err == nil {
		n, c.err = c.file.Read(p)
		c.sum = crc32.Update(c.sum, crc32.MakeTable(crc32.Castagnoli), p[:n]) // the table is made once
		c.progress.Bytes.Add(int64(n))
		if errors.Is(c.err, io.EOF) && c.sum != c.want {
			c.err = errChanged
		}
	}
	return n, c.err
}
