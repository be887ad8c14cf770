package storagetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"sluice/sinks/storage"
)

// The sizes lie around a checksum's chunk, a packet, and a block of 1 MiB.
func roundTrip(p place) {
	for _, size := range []int{0, 1, 511, 512, 513, 64 << 10, 1<<20 - 1, 1 << 20, 1<<20 + 1, 2 << 20, 3<<20 + 77} {
		data, name := Noise(size), fmt.Sprint(size)
		p.ok(p.fs.Put(p.ctx, p.at(name), func(w io.Writer) error {
			for piece := range slices.Chunk(data, size/3+1) {
				if n, err := w.Write(piece); err != nil || n != len(piece) {
					return fmt.Errorf("wrote %d of %d: %w", n, len(piece), err)
				}
			}
			return nil
		}))
		p.holds(name, data)
		got, err := p.fs.Stat(p.ctx, p.at(name))
		if want := (storage.Entry{Name: name, Size: int64(size)}); err != nil || got != want {
			p.Errorf("stat gives %v, %v; want %v", got, err, want)
		}
	}
}

func putIsExclusive(p place) {
	p.put("file", "first")
	p.mkdir("dir")
	p.is(p.fs.Put(p.ctx, p.at("file"), Bytes([]byte("second"))), fs.ErrExist)
	p.is(p.fs.Put(p.ctx, p.at("dir"), Bytes(nil)), fs.ErrExist)
	p.holds("file", []byte("first"))
}

func ownError(p place) {
	own, calls := errors.New("the scratch file is gone"), 0
	p.is(p.fs.Put(p.ctx, p.at("file"), func(w io.Writer) error {
		calls++
		return errors.Join(Bytes(Noise(100_000))(w), own)
	}), own)
	if calls != 1 {
		p.Errorf("write was called %d times", calls)
	}
	p.lists("")
}

func concurrentPuts(p place) {
	const n = 24
	p.ok(errors.Join(together(n, func(i int) error {
		return p.fs.Put(p.ctx, p.at(fmt.Sprint(i)), Bytes(Noise(70_000+i)))
	})...))
	for i := range n {
		p.holds(fmt.Sprint(i), Noise(70_000+i))
	}
}

func missing(p place) {
	p.put("file", "x")
	for _, path := range []string{p.at("none"), p.at("none/deeper")} {
		_, err := p.fs.Stat(p.ctx, path)
		p.is(err, fs.ErrNotExist)
		_, err = p.fs.Open(p.ctx, path)
		p.is(err, fs.ErrNotExist)
		_, err = p.fs.List(p.ctx, path)
		p.is(err, fs.ErrNotExist)
		p.is(p.fs.Put(p.ctx, path+"/file", Bytes(nil)), fs.ErrNotExist)
		p.is(p.fs.Writable(p.ctx, path), fs.ErrNotExist)
		p.is(p.fs.Vet(p.ctx, path), fs.ErrNotExist)
		p.is(p.fs.Remove(p.ctx, path), fs.ErrNotExist)
		p.is(p.fs.Rename(p.ctx, path, p.at("file")), fs.ErrNotExist)
		p.is(p.fs.Rename(p.ctx, p.at("file"), path+"/file"), fs.ErrNotExist)
		p.ok(p.fs.RemoveAll(p.ctx, path))
	}
	p.lists("", storage.Entry{Name: "file", Size: 1})
}

func listing(p place) {
	want := []storage.Entry{{Name: ".dot", Size: 4}, {Name: "B", Size: 1}, {Name: "_u", Size: 2}, {Name: "a b%2F=*", Size: 8}, {Name: "dir", Dir: true}, {Name: "été", Size: 5}}
	for _, e := range slices.Backward(want) {
		if e.Dir {
			p.mkdir(e.Name + "/below")
		} else {
			p.put(e.Name, e.Name)
		}
	}
	p.lists("", want...)
	_, err := p.fs.List(p.ctx, p.at("B"))
	p.refused(err)
}

func directories(p place) {
	p.ok(errors.Join(together(8, func(int) error { return p.fs.MkdirAll(p.ctx, p.at("a/b/c")) })...))
	p.put("a/b/c/file", "x")
	p.mkdir("a/b/c")
	p.lists("a/b/c", storage.Entry{Name: "file", Size: 1})
	p.refused(p.fs.MkdirAll(p.ctx, p.at("a/b/c/file")))
	p.refused(p.fs.MkdirAll(p.ctx, p.at("a/b/c/file/below")))
}

func probes(p place) {
	p.ok(p.fs.Writable(p.ctx, p.dir))
	p.ok(p.fs.Vet(p.ctx, p.dir))
	p.lists("")
	p.put("file", "x")
	p.refused(p.fs.Writable(p.ctx, p.at("file")))
}

func renames(p place) {
	p.mkdir("from")
	p.mkdir("empty")
	p.mkdir("full/kept")
	p.put("new", "new")
	p.put("from/file", "old text")
	p.ok(p.fs.Rename(p.ctx, p.at("new"), p.at("from/file")))
	p.refused(p.fs.Rename(p.ctx, p.at("from"), p.at("full")))
	p.lists("full", storage.Entry{Name: "kept", Dir: true})
	p.ok(p.fs.Rename(p.ctx, p.at("from"), p.at("empty")))
	p.holds("empty/file", []byte("new"))
	p.lists("", storage.Entry{Name: "empty", Dir: true}, storage.Entry{Name: "full", Dir: true})
}

func renameRace(p place) {
	head := "head"
	p.put(head, "")
	for round := range 25 {
		name := func(i int) string { return fmt.Sprintf("head-%d-%d", round, i) }
		errs := together(8, func(i int) error { return p.fs.Rename(p.ctx, p.at(head), p.at(name(i))) })
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner {
				p.is(err, fs.ErrNotExist)
			}
		}
		head = name(winner)
		p.lists("", storage.Entry{Name: head})
	}
}

func removals(p place) {
	p.mkdir("dir/empty")
	p.put("dir/file", "x")
	p.put("dir/kept", "x")
	p.ok(p.fs.Remove(p.ctx, p.at("dir/file")))
	p.ok(p.fs.Remove(p.ctx, p.at("dir/empty")))
	p.refused(p.fs.Remove(p.ctx, p.at("dir")))
	p.lists("dir", storage.Entry{Name: "kept", Size: 1})
	p.ok(p.fs.RemoveAll(p.ctx, p.at("dir")))
	p.lists("")
}

func endedContext(p place) {
	p.put("file", "x")
	ctx, cancel := context.WithCancel(p.ctx)
	cancel()
	_, openErr := p.fs.Open(ctx, p.at("file"))
	_, statErr := p.fs.Stat(ctx, p.at("file"))
	_, listErr := p.fs.List(ctx, p.dir)
	for _, err := range []error{
		openErr, statErr, listErr,
		p.fs.Put(ctx, p.at("new"), Bytes(nil)), p.fs.MkdirAll(ctx, p.at("new")), p.fs.Writable(ctx, p.dir), p.fs.Vet(ctx, p.dir),
		p.fs.Rename(ctx, p.at("file"), p.at("new")), p.fs.Remove(ctx, p.at("file")), p.fs.RemoveAll(ctx, p.at("file")),
	} {
		p.is(err, context.Canceled)
	}
	p.lists("", storage.Entry{Name: "file", Size: 1})
}

func cancelledPut(p place) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	piece := Noise(100_000)
	p.is(p.fs.Put(ctx, p.at("endless"), func(w io.Writer) error {
		for {
			if _, err := w.Write(piece); err != nil {
				return nil // Put must notice by itself
			}
			cancel()
		}
	}), context.Canceled)
	p.put("next", "the file system still works")
}

// dated passes for a file system that is no storage.Dated. The test's servers have its clock.
func dated(p place) {
	clock, ok := p.fs.(storage.Dated)
	if !ok {
		return
	}
	before := time.Now()
	p.put("file", "text")
	at, err := clock.ModTime(p.ctx, p.at("file"))
	if p.ok(err); at.Before(before.Add(-time.Second)) || at.After(time.Now()) {
		p.Errorf("a file from %s has the time %s", before, at)
	}
	_, err = clock.ModTime(p.ctx, p.at("missing"))
	p.is(err, fs.ErrNotExist)
}
