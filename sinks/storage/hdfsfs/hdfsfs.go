// Package hdfsfs provides storage.FS on HDFS.
//
// The client underneath takes no context, can wait for ever, syncs nothing by
// itself and cannot route around a dead DataNode. This package makes up for it.
package hdfsfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/sinks/storage"
)

const (
	maxUploads = 16
	maxCalls   = 8 // besides uploads and open readers
	callTries  = 3
)

type fileSystem struct {
	*pool
	uploads, calls chan struct{}
	shortage       atomic.Pointer[shortage]
	zoneProbe      zoneProbe
}

// New checks the options and the files that they name. It does not use the
// network: the first call connects.
func New(o Options) (storage.FS, error) {
	c, err := resolve(o)
	if err != nil {
		return nil, err
	}
	return &fileSystem{
		pool: newPool(c), uploads: make(chan struct{}, maxUploads), calls: make(chan struct{}, maxCalls),
		zoneProbe: zoneProbe{turn: make(chan struct{}, 1)},
	}, nil
}

// effect says whether a call changes anything. If so it is not repeated after a lost reply: the first call might
// still run, after the second.
type effect bool

const (
	reads   effect = false
	changes effect = true
)

func (f *fileSystem) call(ctx context.Context, op, path string, e effect, do func(*session) error) error {
	err := f.acquireSlot(ctx, f.calls)
	if err != nil {
		return failed(op, path, err)
	}
	defer func() { <-f.calls }()
	for range callTries {
		err = f.use(ctx, path, do)
		if !repeatable(err, e) {
			break
		}
	}
	return failed(op, path, err)
}

func repeatable(err error, e effect) bool {
	lost, ok := errors.AsType[*lostError](err)
	return ok && !lost.silent && (lost.unsent || e == reads)
}

func failed(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "hdfs " + op, Path: path, Err: err}
}

func (f *fileSystem) Stat(ctx context.Context, path string) (e storage.Entry, err error) {
	err = f.call(ctx, "stat", path, reads, func(s *session) error {
		info, err := s.client.Stat(path)
		if err == nil {
			e = entry(info)
		}
		return err
	})
	return e, err
}

// ModTime implements storage.Dated, with the NameNode's clock.
func (f *fileSystem) ModTime(ctx context.Context, path string) (t time.Time, err error) {
	err = f.call(ctx, "stat", path, reads, func(s *session) error {
		info, err := s.client.Stat(path)
		if err == nil {
			t = info.ModTime()
		}
		return err
	})
	return t, err
}

func (f *fileSystem) List(ctx context.Context, dir string) (entries []storage.Entry, err error) {
	err = f.call(ctx, "list", dir, reads, func(s *session) error {
		infos, err := s.client.ReadDir(dir)
		if err != nil {
			return err
		}
		entries = make([]storage.Entry, len(infos))
		for i, info := range infos {
			entries[i] = entry(info)
		}
		return nil
	})
	// The NameNode compares names as signed bytes.
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

func entry(info os.FileInfo) storage.Entry {
	return storage.Entry{Name: info.Name(), Size: info.Size(), Dir: info.IsDir()}
}

func (f *fileSystem) MkdirAll(ctx context.Context, dir string) error {
	return f.call(ctx, "mkdir", dir, changes, func(s *session) error { return f.mkdirAll(s, dir) })
}

// Writable sets the directory's replication. The NameNode checks for safe mode
// and for write access, ACLs included, then finds no file and changes nothing.
func (f *fileSystem) Writable(ctx context.Context, dir string) error {
	return f.call(ctx, "write in", dir, reads, func(s *session) error {
		if _, err := statDir(s, dir); err != nil {
			return err
		}
		err := s.client.SetReplication(dir, uint16(s.defaults.Replication))
		if err != nil && describe(err) == "the namenode did not set the replication factor" {
			return nil
		}
		return err
	})
}

func statDir(s *session, dir string) (os.FileInfo, error) {
	info, err := s.client.Stat(dir)
	if err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	return info, err
}

func (f *fileSystem) Rename(ctx context.Context, from, to string) error {
	// A refusal is explained by the destination: the source is the caller's own.
	return f.call(ctx, "rename "+from+" to", to, changes, func(s *session) error { return s.client.Rename(from, to) })
}

func (f *fileSystem) Remove(ctx context.Context, path string) error {
	return f.call(ctx, "remove", path, changes, func(s *session) error { return s.client.Remove(path) })
}

func (f *fileSystem) RemoveAll(ctx context.Context, path string) error {
	return f.call(ctx, "remove", path, changes, func(s *session) error { return s.client.RemoveAll(path) })
}

func (f *fileSystem) Vet(ctx context.Context, dir string) error {
	var inZone bool
	err := f.call(ctx, "vet", dir, reads, func(s *session) error {
		info, err := statDir(s, dir)
		if err != nil {
			return err
		}
		inZone = encrypted(info)
		return replicated(info, dir)
	})
	if err != nil || !inZone {
		return err
	}
	return f.vetZone(ctx, dir)
}

func (f *fileSystem) Close() error {
	f.close()
	return nil
}
