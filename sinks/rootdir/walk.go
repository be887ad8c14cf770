package rootdir

import (
	"context"
	"path"
	"slices"
	"strings"

	"sluice/sinks/storage"
)

const inputsPrefix = StateFolder + "-merging-"

// InputsFolder returns the hidden folder, in a data directory, that holds the inputs of a merge until its output is published.
func InputsFolder(dir, transaction string) string { return path.Join(dir, inputsPrefix+transaction) }

// Visible returns those of a directory's entries that jobs read.
// It returns none for a directory below the root that is the root of another sink.
func (d *Dir) Visible(ctx context.Context, dir string) ([]storage.Entry, error) {
	entries, err := d.listOwn(ctx, dir)
	return slices.DeleteFunc(entries, isHidden), err
}

func (d *Dir) listOwn(ctx context.Context, dir string) ([]storage.Entry, error) {
	entries, err := d.List(ctx, dir)
	if d.Path(dir) != d.path && slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Name == StateFolder }) {
		return nil, err
	}
	return entries, err
}

func isHidden(e storage.Entry) bool {
	return strings.HasPrefix(e.Name, "_") || strings.HasPrefix(e.Name, ".")
}

// Walk calls each for the Visible files of a directory, and with descend for those
// of the directories below it. It stops at the first error of each, and returns that.
func (d *Dir) Walk(ctx context.Context, dir string, descend bool, each func(path string, size int64) error) error {
	return d.WalkWithInputs(ctx, dir, descend, each, func(string) {})
}

// WalkWithInputs is Walk, and also calls inputs for each InputsFolder that it passes.
func (d *Dir) WalkWithInputs(ctx context.Context, dir string, descend bool, each func(path string, size int64) error, inputs func(folder string)) error {
	entries, err := d.listOwn(ctx, dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch name := path.Join(dir, e.Name); {
		case e.Dir && strings.HasPrefix(e.Name, inputsPrefix):
			inputs(name)
		case isHidden(e):
		case !e.Dir:
			err = each(name, e.Size)
		case descend:
			err = d.WalkWithInputs(ctx, name, true, each, inputs)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WalkDirectories calls each for the Visible directories below one, down to so many levels. It enters those for which each returns true.
func (d *Dir) WalkDirectories(ctx context.Context, dir string, levels int, each func(dir string) (descend bool)) error {
	if levels <= 0 {
		return nil
	}
	entries, err := d.Visible(ctx, dir)
	for _, e := range entries {
		if below := path.Join(dir, e.Name); e.Dir && each(below) {
			if err := d.WalkDirectories(ctx, below, levels-1, each); err != nil {
				return err
			}
		}
	}
	return err
}
