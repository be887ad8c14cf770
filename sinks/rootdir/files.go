package rootdir

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"sluice/sinks/receipt"
)

// File is a file that a receipt names. It may move while it is looked for: from
// its staged name to its final one, and, if it holds dead letters, on after a replay.
type File struct {
	receipt.File
	places []string // in the order in which it moves, so that a search in that order cannot miss it
}

// Locate returns a receipt's file. Staged is its path before publishing, or "" if it is known to be published.
func Locate(f receipt.File, staged string) File {
	var places []string
	if staged != "" {
		places = append(places, staged)
	}
	if places = append(places, f.Path); f.Dead {
		places = append(places, DeadFile(f.Path).replayed())
	}
	return File{f, places}
}

// FileAt returns a file of which only the path is known.
func FileAt(relative string) File { return Locate(receipt.File{Path: relative}, "") }

// Places returns the paths that the file may have.
func (f File) Places() []string { return f.places }

// Size returns a file's present length.
func (d *Dir) Size(ctx context.Context, f File) (size int64, err error) {
	err = f.find(func(place string) error {
		e, err := d.fs.Stat(ctx, d.Path(place))
		size = e.Size
		return err
	})
	return size, err
}

// Open reads a file.
func (d *Dir) Open(ctx context.Context, f File) (r io.ReadCloser, err error) {
	err = f.find(func(place string) (err error) {
		r, err = d.fs.Open(ctx, d.Path(place))
		return err
	})
	return r, err
}

func (f File) find(try func(place string) error) (err error) {
	for _, place := range f.places {
		if err = try(place); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}
