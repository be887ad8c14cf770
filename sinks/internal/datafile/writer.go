// Package datafile builds the files of a transaction. It sorts records into one file for each
// directory, keeps those on the scratch disk while they grow, and hands them to a commit log.
package datafile

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/internal/commitlog"
	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
)

// maxUploads is how many files of one sink are on their way at once, over all its transactions.
const maxUploads = 16

// Config describes a sink's files. store.Config explains the fields.
type Config struct {
	Root    *rootdir.Dir
	Layout  *layout.Layout
	Format  format.Format
	Scratch *scratch.Space
	Decode  sinks.Decode
	Rows    *rows.Mapper

	RollInterval time.Duration
	RollSize     int64
	RollCount    int64
}

// Writer is what the transactions of one sink share. It is safe for concurrent use.
type Writer struct {
	cfg     Config
	uploads *semaphore.Weighted
	buffers sync.Pool // of *[]byte, for packing and copying blocks
}

// NewWriter does not touch the file system.
func NewWriter(cfg Config) *Writer {
	return &Writer{cfg: cfg, uploads: semaphore.NewWeighted(maxUploads), buffers: sync.Pool{New: func() any { return new([]byte) }}}
}

// Begin starts a transaction of a consumer group. It uses the claim only when it commits.
func (w *Writer) Begin(claim *commitlog.Claim, group string) sinks.Transaction {
	return &transaction{
		writer: w, cfg: &w.cfg, claim: claim, group: group,
		converter: w.newConverter(), area: w.cfg.Scratch.NewArea(), byKey: map[place]*output{},
	}
}
