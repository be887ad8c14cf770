package store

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

// putFor is Put for a staged file that will be renamed into folder. The file
// gets the group and the ACL that it would get if it were created in folder.
//
// Where those differ from the staging folder's, an empty hidden directory is
// made at the destination, where it inherits both, and is moved beside the
// staged file. The file is created in it. Changing the file afterwards would not
// do: only a member of a group may give a file to it.
//
// slot names the hidden directory. No two uploads that run at once may share
// it, and a repeat of an upload should use it again, which clears away the
// directory that a killed worker left.
func (s *Store) putFor(ctx context.Context, folder, staged, slot string, write func(io.Writer) error) error {
	source, err := s.differentInheritance(ctx, folder, path.Dir(staged))
	if err != nil {
		return err
	}
	if source == "" {
		return s.fs.Put(ctx, staged, write)
	}
	holder := staged + "-folder"
	if err := s.makeIn(ctx, source, slot, holder); err != nil {
		return err
	}
	if err := s.fs.Put(ctx, holder+"/_file", write); err != nil {
		return err
	}
	if err := s.fs.Rename(ctx, holder+"/_file", staged); err != nil {
		return err
	}
	return s.fs.Remove(ctx, holder)
}

// differentInheritance returns the directory that files in folder inherit from:
// folder, or its nearest parent that exists. It returns "" if files in staging
// inherit the same.
func (s *Store) differentInheritance(ctx context.Context, folder, staging string) (string, error) {
	inheritor, ok := s.fs.(storage.Inheritor)
	if !ok {
		return "", nil
	}
	have, err := inheritor.Inheritance(ctx, staging)
	if err != nil {
		return "", err
	}
	want, err := inheritor.Inheritance(ctx, folder)
	for errors.Is(err, fs.ErrNotExist) && folder != s.root && folder != path.Dir(folder) {
		folder = path.Dir(folder)
		want, err = inheritor.Inheritance(ctx, folder)
	}
	if err != nil || want == have {
		return "", err
	}
	return folder, nil
}

// makeIn makes an empty directory in source, and moves it to holder.
func (s *Store) makeIn(ctx context.Context, source, slot, holder string) error {
	if err := s.fs.Writable(ctx, source); err != nil {
		return err
	}
	sum := fnv.New64a()
	sum.Write([]byte(slot))
	hidden := path.Join(source, fmt.Sprintf("%s-%016x", stateFolder, sum.Sum64()))
	if err := ignoreMissing(s.fs.Remove(ctx, hidden)); err != nil { // one that was left may have an older ACL
		return err
	}
	if err := s.fs.MkdirAll(ctx, hidden); err != nil {
		return err
	}
	err := s.fs.Rename(ctx, hidden, holder)
	if err != nil {
		_ = s.fs.Remove(ctx, hidden) // or else the repeat does it
	}
	return err
}
