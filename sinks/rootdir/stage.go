package rootdir

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"path"

	"sluice/sinks/storage"
)

// Stage writes a file at the path staged, from where it will be moved into folder. The
// file gets the group and the ACL that it would get if it were created in folder.
//
// Where those differ from the staging folder's, an empty hidden directory is
// made at the destination, where it inherits both, and is moved beside the
// staged file. The file is created in it. Changing the file afterwards would not
// do: only a member of a group may give a file to it.
//
// slot names the hidden directory. No two uploads that run at once may share
// it, and a repeat of an upload should use it again, which clears away the
// directory that a killed worker left.
func (d *Dir) Stage(ctx context.Context, folder, staged, slot string, write func(io.Writer) error) error {
	folder, staged, slot = d.Path(folder), d.Path(staged), d.Path(slot)
	source, err := d.differentInheritance(ctx, folder, path.Dir(staged))
	if err != nil {
		return err
	}
	if source == "" {
		return d.fs.Put(ctx, staged, write)
	}
	holder := staged + "-folder"
	if err := d.makeIn(ctx, source, slot, holder); err != nil {
		return err
	}
	if err := d.fs.Put(ctx, holder+"/_file", write); err != nil {
		return err
	}
	if err := d.fs.Rename(ctx, holder+"/_file", staged); err != nil {
		return err
	}
	return d.fs.Remove(ctx, holder)
}

// moveAttempts bounds how often Move makes a destination folder again.
const moveAttempts = 3

// Move renames a file, and makes the folder that it goes to if that is missing. It returns
// nil once from is gone, and moved is false if another process has moved it.
//
// A rename's "does not exist" is not enough to know that, since HDFS also says it of a missing destination folder.
func (d *Dir) Move(ctx context.Context, from, to string) (moved bool, err error) {
	return d.MoveIf(ctx, from, to, func() error { return nil })
}

// MoveIf is Move, and calls mayMake before it makes the folder. An error of that ends it.
func (d *Dir) MoveIf(ctx context.Context, from, to string, mayMake func() error) (moved bool, err error) {
	from, to = d.Path(from), d.Path(to)
	for range moveAttempts {
		if err = d.fs.Rename(ctx, from, to); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
		if _, err := d.fs.Stat(ctx, from); err != nil {
			return false, storage.IgnoreMissing(err)
		}
		if err := mayMake(); err != nil {
			return false, err
		}
		if err := d.fs.MkdirAll(ctx, path.Dir(to)); err != nil {
			return false, err
		}
	}
	return false, fmt.Errorf("something keeps removing %s", path.Dir(to))
}

// differentInheritance takes absolute paths. It returns the directory that files in folder inherit from:
// folder, or its nearest parent that exists. It returns "" if files in staging
// inherit the same.
func (d *Dir) differentInheritance(ctx context.Context, folder, staging string) (string, error) {
	inheritor, ok := d.fs.(storage.Inheritor)
	if !ok {
		return "", nil
	}
	have, err := inheritor.Inheritance(ctx, staging)
	if err != nil {
		return "", err
	}
	want, err := inheritor.Inheritance(ctx, folder)
	for errors.Is(err, fs.ErrNotExist) && folder != d.path && folder != path.Dir(folder) {
		folder = path.Dir(folder)
		want, err = inheritor.Inheritance(ctx, folder)
	}
	if err != nil || want == have {
		return "", err
	}
	return folder, nil
}

// makeIn makes an empty directory in source, and moves it to holder. Its paths are absolute.
func (d *Dir) makeIn(ctx context.Context, source, slot, holder string) error {
	if err := d.fs.Writable(ctx, source); err != nil {
		return err
	}
	sum := fnv.New64a()
	sum.Write([]byte(slot))
	hidden := path.Join(source, fmt.Sprintf("%s-%016x", StateFolder, sum.Sum64()))
	if err := storage.IgnoreMissing(d.fs.Remove(ctx, hidden)); err != nil { // one that was left may have an older ACL
		return err
	}
	if err := d.fs.MkdirAll(ctx, hidden); err != nil {
		return err
	}
	err := d.fs.Rename(ctx, hidden, holder)
	if err != nil {
		_ = d.fs.Remove(ctx, hidden) // if this fails too, the next upload with this slot removes it
	}
	return err
}
