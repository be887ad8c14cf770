// Package storagetest checks a file system against the contract of storage.FS.
package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"sluice/sinks/storage"
)

// Run runs the suite in new directories below root.
func Run(t *testing.T, fsys storage.FS, root string) {
	for i, c := range []struct {
		name string
		run  func(place)
	}{
		{"what is put is read back", roundTrip},
		{"put leaves a taken path alone", putIsExclusive},
		{"put returns the writer's own error at once", ownError},
		{"puts run side by side", concurrentPuts},
		{"a missing path does not exist", missing},
		{"a listing is sorted and complete", listing},
		{"a file has the time of its writing", dated},
		{"directories are made once", directories},
		{"probes leave nothing", probes},
		{"rename replaces a file or an empty directory", renames},
		{"one of racing renames wins", renameRace},
		{"remove spares a full directory", removals},
		{"an ended context stops every call", endedContext},
		{"put stops when its context ends", cancelledPut},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := place{t, fsys, t.Context(), fmt.Sprintf("%s/%d", root, i)}
			p.ok(fsys.MkdirAll(p.ctx, p.dir))
			c.run(p)
		})
	}
}

// place is one test's directory.
type place struct {
	*testing.T
	fs  storage.FS
	ctx context.Context
	dir string
}

func (p place) at(name string) string { return p.dir + "/" + name }

func (p place) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p place) is(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Errorf("got %v, want %v", err, want)
	}
}

// refused wants an error that cannot be taken for a missing path.
func (p place) refused(err error) {
	p.Helper()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		p.Errorf("got %v, want a refusal", err)
	}
}

// Bytes is a write function for Put.
func Bytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// Noise returns bytes that depend on their number alone.
func Noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8), byte(size >> 16)}).Read(data) // never fails
	return data
}

func (p place) put(name, text string) {
	p.Helper()
	p.ok(p.fs.Put(p.ctx, p.at(name), Bytes([]byte(text))))
}

func (p place) mkdir(name string) {
	p.Helper()
	p.ok(p.fs.MkdirAll(p.ctx, p.at(name)))
}

func (p place) holds(name string, want []byte) {
	p.Helper()
	r, err := p.fs.Open(p.ctx, p.at(name))
	p.ok(err)
	got, err := io.ReadAll(r)
	p.ok(errors.Join(err, r.Close()))
	if !bytes.Equal(got, want) {
		p.Errorf("%s holds %d bytes that are not the %d written", name, len(got), len(want))
	}
}

func (p place) lists(dir string, want ...storage.Entry) {
	p.Helper()
	got, err := p.fs.List(p.ctx, p.at(dir))
	p.ok(err)
	if !slices.Equal(got, want) {
		p.Errorf("%s lists %v, want %v", p.at(dir), got, want)
	}
}

// together runs n calls at once, and returns their errors.
func together(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return errs
}
