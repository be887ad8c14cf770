package rootdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"sluice/sinks/receipt"
	"sluice/sinks/storage"
)

// ModTime returns when a file was last written, by the file system's clock.
func (d *Dir) ModTime(ctx context.Context, file string) (time.Time, error) {
	dated, ok := d.fs.(storage.Dated)
	if !ok {
		return time.Time{}, fmt.Errorf("%s keeps no times of files: %w", d, errors.ErrUnsupported)
	}
	return dated.ModTime(ctx, d.Path(file))
}

// Now reads the file system's clock, which on HDFS is the NameNode's. To do so it writes an empty file among a consumer group's drafts.
func (d *Dir) Now(ctx context.Context, group string) (time.Time, error) {
	file := draftsFolder(group) + "/_" + receipt.NewID()
	err := d.fs.MkdirAll(ctx, d.Path(draftsFolder(group)))
	if err == nil {
		err = d.fs.Put(ctx, d.Path(file), func(io.Writer) error { return nil })
	}
	var now time.Time
	if err == nil {
		now, err = d.ModTime(ctx, file)
		_ = d.fs.Remove(ctx, d.Path(file)) // if this fails, RemoveDrafts does it
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("reading the clock of %s: %w", d, err)
	}
	return now, nil
}
