// Package scratch shares the local disk and memory that open transactions fill.
//
// A transaction has one scratch file, however many data files it will make. The
// file is unlinked as soon as it exists, so a killed worker leaves nothing
// behind and a cleaner of temporary folders cannot harm a living one.
package scratch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

const filePrefix = "sluice-scratch-"

// Space is the budget of all transactions of a process.
type Space struct {
	dir          string
	disk, memory budget
}

// budget is a limit in bytes, and how much of it how many transactions use.
type budget struct {
	limit         int64
	used, holders atomic.Int64
}

// move changes one holder's amount.
func (b *budget) move(held *int64, to int64) {
	switch {
	case *held == to:
		return
	case *held == 0:
		b.holders.Add(1)
	case to == 0:
		b.holders.Add(-1)
	}
	b.used.Add(to - *held)
	*held = to
}

// shouldFree reports whether a transaction that holds so many bytes should free them: more than
// the threshold is in use, and it holds at least the average. So past the threshold, at least one
// transaction always frees its bytes.
func (b *budget) shouldFree(held, threshold int64) bool {
	used := b.used.Load()
	return used > threshold && held > 0 && held*b.holders.Load() >= used
}

// NewSpace returns a space of so many bytes in dir, and so many in memory.
func NewSpace(dir string, disk, memory int64) *Space {
	s := &Space{dir: dir}
	s.disk.limit, s.memory.limit = disk, memory
	return s
}

// Sweep removes the empty file that a kill between making and unlinking leaves.
func (s *Space) Sweep() {
	entries, _ := os.ReadDir(s.dir) // the first write reports a bad directory
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), filePrefix) && e.Type().IsRegular() {
			_ = os.Remove(filepath.Join(s.dir, e.Name())) // it may be another user's
		}
	}
}

// Used returns the bytes on the scratch disk.
func (s *Space) Used() int64 { return s.disk.used.Load() }

// Probe fails unless a scratch file can be made and written.
func (s *Space) Probe() error {
	a := s.NewArea()
	defer a.Close()
	_, err := a.Write([]byte{0})
	return err
}

// Area is one transaction's part of the space. Only Reader and Section are safe for concurrent use.
type Area struct {
	space        *Space
	file         *os.File
	disk, memory int64
}

// Extent is a run of bytes in an area's file.
type Extent struct{ Offset, Length int64 }

// NewArea returns an area that holds nothing yet.
func (s *Space) NewArea() *Area { return &Area{space: s} }

// Write appends a block to the area's file.
func (a *Area) Write(block []byte) (Extent, error) {
	err := a.open()
	if err == nil {
		_, err = a.file.WriteAt(block, a.disk)
	}
	if err != nil {
		return Extent{}, fmt.Errorf("the scratch directory cannot be written; free space there, "+
			"or change SLUICE_SCRATCH_DIR or lower SLUICE_SCRATCH_LIMIT: %w", err)
	}
	e := Extent{a.disk, int64(len(block))}
	a.space.disk.move(&a.disk, a.disk+e.Length)
	return e, nil
}

func (a *Area) open() (err error) {
	if a.file != nil {
		return nil
	}
	if err := os.MkdirAll(a.space.dir, 0o700); err != nil {
		return err
	}
	if a.file, err = os.CreateTemp(a.space.dir, filePrefix); err != nil {
		return err
	}
	_ = os.Remove(a.file.Name()) // another worker's Sweep may have been quicker
	return nil
}

// Reader reads one extent.
func (a *Area) Reader(e Extent) io.Reader { return a.Section(e) }

// Section is Reader for those who must seek.
func (a *Area) Section(e Extent) *io.SectionReader {
	return io.NewSectionReader(a.file, e.Offset, e.Length)
}

// OnDisk returns the size of the area's file.
func (a *Area) OnDisk() int64 { return a.disk }

// ShouldRoll reports whether the disk is short, and this area among the larger ones.
func (a *Area) ShouldRoll() bool { return a.space.disk.shouldFree(a.disk, a.space.disk.limit/4*3) }

// HasPlenty reports whether so little of the disk is in use that saving space is not worth any time.
func (a *Area) HasPlenty() bool { return a.space.Used() < a.space.disk.limit/4 }

// HasRoom reports whether the disk can take more. The last eighth is for batches under way.
func (a *Area) HasRoom() bool { return a.space.Used() < a.space.disk.limit/8*7 }

// Hold states how much memory the transaction holds, and reports whether it
// should move that to disk: memory is short, and it has over an even share of
// the limit. The average would not do, since transactions that wait to commit keep it up.
func (a *Area) Hold(bytes int64) (spill bool) {
	memory := &a.space.memory
	memory.move(&a.memory, bytes)
	return memory.used.Load() > memory.limit && bytes*memory.holders.Load() > memory.limit
}

// Close gives everything back.
func (a *Area) Close() {
	if a.file != nil {
		_ = a.file.Close() // its content is no longer wanted
		a.file = nil
	}
	a.space.disk.move(&a.disk, 0)
	a.space.memory.move(&a.memory, 0)
}
