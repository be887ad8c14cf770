// Package storage is the small file system that the commit protocol needs.
// Its sub-packages provide it on HDFS and on a local directory.
package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// ErrUnfit marks a place that cannot store files soundly until someone changes
// it or the settings. Waiting does not cure it.
var ErrUnfit = errors.New("unfit to store files")

// IgnoreMissing returns nil for the error of a missing path, and any other error as it is.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Entry is one file or directory.
type Entry struct {
	Name string // the last element of the path
	Size int64
	Dir  bool
}

// FS is a file system with atomic renames.
//
// Paths are absolute and slash-separated. Methods are safe for concurrent use,
// never hang for ever, and return soon after their context ends. What a method
// did is durable when it returns nil. After any other error than those named
// here, the outcome is unknown: the call may have happened, or may yet.
// A missing path gives an error that matches fs.ErrNotExist.
type FS interface {
	// Put creates a file in an existing directory and has write fill it. It
	// returns nil only once every byte is on disk, the file is closed, and its
	// length has been checked. If an attempt fails in the file system, Put may
	// remove the file and call write again, which must then start over. An
	// error of write's own is returned at once. A path that is taken is left as
	// it is, and gives an error that matches fs.ErrExist.
	Put(ctx context.Context, path string, write func(io.Writer) error) error

	// Open reads a file. For Iceberg tables the reader must be an io.Seeker too.
	Open(ctx context.Context, path string) (io.ReadCloser, error)

	// Stat describes a path.
	Stat(ctx context.Context, path string) (Entry, error)

	// List returns a directory's entries, sorted by name.
	List(ctx context.Context, dir string) ([]Entry, error)

	// MkdirAll makes a directory and its parents, where they are missing.
	MkdirAll(ctx context.Context, dir string) error

	// Writable fails unless a file could be renamed into the existing
	// directory now. It leaves nothing there that a reader would see.
	Writable(ctx context.Context, dir string) error

	// Rename moves a file or directory atomically: of several renames from one
	// name, at most one succeeds. It replaces a file or an empty directory, and
	// fails on a directory that holds anything. A missing source and a missing
	// destination directory both give fs.ErrNotExist.
	Rename(ctx context.Context, from, to string) error

	// Remove deletes a file or an empty directory.
	Remove(ctx context.Context, path string) error

	// RemoveAll deletes a path and all below it. A missing path is no error.
	RemoveAll(ctx context.Context, path string) error

	// Vet fails, naming the cure, if files put below the existing directory
	// would not be stored soundly. That error matches ErrUnfit; any other
	// means that Vet could not tell.
	Vet(ctx context.Context, dir string) error

	// Close releases connections and goroutines.
	Close() error
}

// Inheritor is an FS on which a new file takes its group or its permissions
// from its directory. A new directory takes them too, and passes them on. A
// rename changes neither.
type Inheritor interface {
	// Inheritance describes what new files take from an existing directory. The
	// text is only for comparing: directories with the same one make the same files.
	Inheritance(ctx context.Context, dir string) (string, error)
}

// Dated is an FS that keeps when each file was last written, by a clock of its own.
type Dated interface {
	ModTime(ctx context.Context, path string) (time.Time, error)
}
