package sinktest

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"sluice/sinks/storage"
)

// ErrInjected is the error of a fault.
var ErrInjected = errors.New("injected fault")

// Call is one call of a file system.
type Call struct {
	Method, Path string
	Do           func() error // makes the call happen; it may be kept and run later
}

// Faulty is a file system whose every call passes through Around.
type Faulty struct {
	storage.FS
	Around func(Call) error
}

// CrashAfter returns a file system that dies once so many calls have happened. The last one's reply is lost.
func CrashAfter(fs storage.FS, calls int) storage.FS {
	var mu sync.Mutex
	return Faulty{fs, func(c Call) error {
		mu.Lock()
		defer mu.Unlock()
		if calls--; calls > 0 {
			return c.Do()
		}
		if calls == 0 {
			_ = c.Do()
		}
		return ErrInjected
	}}
}

func (f Faulty) call(ctx context.Context, method, path string, do func(context.Context, string) error) error {
	return f.Around(Call{method, path, func() error { return do(context.WithoutCancel(ctx), path) }})
}

func query[T storage.Entry | []storage.Entry | time.Time](ctx context.Context, f Faulty, method, path string, do func(context.Context, string) (T, error)) (T, error) {
	var answer, none T
	err := f.call(ctx, method, path, func(ctx context.Context, path string) (err error) {
		answer, err = do(ctx, path)
		return err
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}

func (f Faulty) Put(ctx context.Context, path string, write func(io.Writer) error) error {
	return f.call(ctx, "Put", path, func(ctx context.Context, path string) error { return f.FS.Put(ctx, path, write) })
}

func (f Faulty) Rename(ctx context.Context, from, to string) error {
	return f.call(ctx, "Rename", from, func(ctx context.Context, from string) error { return f.FS.Rename(ctx, from, to) })
}

func (f Faulty) Open(ctx context.Context, path string) (file io.ReadCloser, err error) {
	err = f.call(ctx, "Open", path, func(ctx context.Context, path string) (err error) {
		file, err = f.FS.Open(ctx, path)
		return err
	})
	if err != nil && file != nil {
		file.Close()
	}
	return file, err
}

func (f Faulty) Stat(ctx context.Context, path string) (storage.Entry, error) {
	return query(ctx, f, "Stat", path, f.FS.Stat)
}

func (f Faulty) ModTime(ctx context.Context, path string) (time.Time, error) {
	return query(ctx, f, "ModTime", path, f.FS.(storage.Dated).ModTime)
}

func (f Faulty) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	return query(ctx, f, "List", dir, f.FS.List)
}

func (f Faulty) MkdirAll(ctx context.Context, dir string) error {
	return f.call(ctx, "MkdirAll", dir, f.FS.MkdirAll)
}

func (f Faulty) Writable(ctx context.Context, dir string) error {
	return f.call(ctx, "Writable", dir, f.FS.Writable)
}

func (f Faulty) Remove(ctx context.Context, path string) error {
	return f.call(ctx, "Remove", path, f.FS.Remove)
}

func (f Faulty) RemoveAll(ctx context.Context, path string) error {
	return f.call(ctx, "RemoveAll", path, f.FS.RemoveAll)
}
