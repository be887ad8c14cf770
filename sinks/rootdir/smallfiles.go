package rootdir

import (
	"context"
	"io"
	"path"

	"sluice/sinks/receipt"
)

// maxSmallFile bounds what ReadSmall reads, since another program may have put a large file of that name there.
const maxSmallFile = 16 << 20

// draftsFolder is where a consumer group's small files are written, before they are renamed into place.
func draftsFolder(group string) string { return GroupFolder(group) + "/_markers" }

// ReadSmall returns the content of a small file, such as a done marker.
func (d *Dir) ReadSmall(ctx context.Context, file string) ([]byte, error) {
	r, err := d.fs.Open(ctx, d.Path(file))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, maxSmallFile))
}

// WriteSmall writes or replaces a small file for a consumer group. Readers see the old content or the new, whole.
func (d *Dir) WriteSmall(ctx context.Context, group, file string, content []byte) error {
	drafts := draftsFolder(group)
	if err := d.fs.MkdirAll(ctx, d.Path(drafts)); err != nil {
		return err
	}
	draft := drafts + "/_" + receipt.NewID()
	err := d.Stage(ctx, path.Dir(file), draft, drafts, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err == nil {
		err = d.fs.Rename(ctx, d.Path(draft), d.Path(file))
	}
	if err != nil {
		_ = d.fs.Remove(ctx, d.Path(draft)) // if this fails too, RemoveDrafts does it
	}
	return err
}

// WriteState is WriteSmall for a file in the state folder, whose own folder it makes.
func (d *Dir) WriteState(ctx context.Context, group, file string, content []byte) error {
	if err := d.fs.MkdirAll(ctx, d.Path(path.Dir(file))); err != nil {
		return err
	}
	return d.WriteSmall(ctx, group, file, content)
}

// RemoveDrafts deletes what interrupted calls of WriteSmall have left.
func (d *Dir) RemoveDrafts(ctx context.Context, group string) error {
	return d.fs.RemoveAll(ctx, d.Path(draftsFolder(group)))
}
