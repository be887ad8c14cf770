// Package localfs provides storage.FS on a local or mounted directory.
package localfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"sluice/sinks/storage"
)

// Options sets the modes of what is created, whatever the umask or a default
// ACL says. A mode that is zero follows the directory's default ACL, or else
// is 0644 or 0755 less the process's umask.
type Options struct {
	FileMode, DirMode fs.FileMode
}

type local struct{ Options }

// New returns the local file system. Every change is synced, in the file and
// in each directory that it touches, before its call returns.
func New(o Options) storage.FS { return local{o} }

func (l local) Put(ctx context.Context, path string, write func(io.Writer) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, modeIn(filepath.Dir(path), l.FileMode, anyFile))
	if err != nil {
		return err
	}
	if err := errors.Join(l.fill(ctx, f, write), f.Close()); err != nil {
		_ = os.Remove(path) // the first error is the one that matters
		return err
	}
	return syncDir(filepath.Dir(path))
}

func (l local) fill(ctx context.Context, f *os.File, write func(io.Writer) error) error {
	if err := chmod(f, l.FileMode); err != nil {
		return err
	}
	w := &writer{ctx: ctx, file: f}
	if err := write(w); err != nil {
		return err
	}
	if w.err != nil {
		return w.err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() != w.written {
		return fmt.Errorf("%s holds %d bytes after %d were written: does another program write there?", f.Name(), info.Size(), w.written)
	}
	return nil
}

// writer counts bytes, and keeps its first error in case the caller drops it.
type writer struct {
	ctx     context.Context
	file    *os.File
	written int64
	err     error
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.file.Write(p)
	w.written += int64(n)
	w.err = err
	return n, err
}

func (local) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (local) Stat(ctx context.Context, path string) (storage.Entry, error) {
	if err := ctx.Err(); err != nil {
		return storage.Entry{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return storage.Entry{}, err
	}
	return entry(info), nil
}

// ModTime implements storage.Dated.
func (local) ModTime(ctx context.Context, path string) (time.Time, error) {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), ctx.Err()
}

func (local) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	found, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]storage.Entry, len(found))
	for i, e := range found {
		info, err := e.Info()
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// It was there when the directory was read. Leaving it out would
			// show a folder whose one file is being renamed as empty.
			entries[i] = storage.Entry{Name: e.Name(), Dir: e.IsDir()}
		case err != nil:
			return nil, err
		default:
			entries[i] = entry(info)
		}
	}
	return entries, nil
}

func entry(info fs.FileInfo) storage.Entry {
	if info.IsDir() {
		return storage.Entry{Name: info.Name(), Dir: true}
	}
	return storage.Entry{Name: info.Name(), Size: info.Size()}
}

func (l local) MkdirAll(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir = filepath.Clean(dir)
	if err := isDir(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := l.MkdirAll(ctx, parent); err != nil {
		return err
	}
	err := os.Mkdir(dir, modeIn(parent, l.DirMode, anyDir))
	switch {
	case errors.Is(err, fs.ErrExist): // another worker was first, and may not have synced yet
		err = isDir(dir)
	case err == nil:
		err = l.finishDir(dir)
	}
	if err != nil {
		return err
	}
	return syncDir(parent)
}

func (l local) finishDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(chmod(f, l.DirMode), f.Sync(), f.Close())
}

func isDir(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "open", Path: path, Err: syscall.ENOTDIR}
	}
	return err
}

func (local) Writable(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := isDir(dir); err != nil {
		return err
	}
	const readWriteSearch = 4 | 2 | 1 // a directory is opened for reading to be synced
	if err := syscall.Access(dir, readWriteSearch); err != nil {
		return fmt.Errorf("user %d cannot write in %s: %w", os.Getuid(), dir, err)
	}
	return nil
}

func (local) Rename(ctx context.Context, from, to string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// os.Rename refuses every directory as a target, an empty one too.
	if err := syscall.Rename(from, to); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	if err := syncDir(filepath.Dir(to)); err != nil || filepath.Dir(from) == filepath.Dir(to) {
		return err
	}
	return syncDir(filepath.Dir(from))
}

func (local) Remove(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func (local) RemoveAll(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func (local) Vet(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return isDir(dir)
}

func (local) Close() error { return nil }

// syncDir makes a change to dir durable. If dir has itself been moved or
// removed since, the change still happened, so the nearest parent is synced.
func syncDir(dir string) error {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return syncDir(filepath.Dir(dir))
	}
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
