// Package store is the hdfs and file sinks: data files on a file system, exactly once.
//
// It only puts the parts together. Package datafile builds a transaction's files, commitlog
// commits and publishes them, and replay does both again for dead letters. To read
// what a sink has stored, use packages ledger and rootdir.
package store

import (
	"context"
	"path"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/commitlog"
	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/internal/conflict"
	"sluice/sinks/internal/datafile"
	"sluice/sinks/internal/replay"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/storage"
)

// Config describes a store.
type Config struct {
	FS      storage.FS
	Address string // what stands before a path in its URL, such as hdfs://host:8020
	Layout  *layout.Layout
	Format  format.Format
	Scratch *scratch.Space
	Decode  sinks.Decode // nil for raw records

	// A transaction rolls when it has been open so long, or when one of its
	// files has so many stored bytes or records. Zero turns a rule off.
	RollInterval time.Duration
	RollSize     int64
	RollCount    int64

	// ReceiptHorizon is how long receipts name their files.
	ReceiptHorizon time.Duration

	// KeeperWork is the ledger.Progress.Work of the sink's keeper. Unless it is empty,
	// receipts go on naming their files past the horizon, until that keeper is done with them.
	KeeperWork string

	// Rows parses bodies, and then chooses the format of each file. It is nil if only Format looks into them.
	Rows *rows.Mapper
}

// Store implements sinks.Sink.
type Store struct {
	root      *rootdir.Dir
	layout    *layout.Layout
	format    format.Format
	rows      *rows.Mapper
	ledgers   ledger.Reader
	writer    *datafile.Writer
	compactor *commitlog.Compactor
}

// New returns a store. It does not touch the file system.
func New(cfg Config) *Store {
	root := rootdir.New(cfg.FS, cfg.Address, cfg.Layout.Root())
	compactor := &commitlog.Compactor{Horizon: cfg.ReceiptHorizon}
	if cfg.KeeperWork != "" {
		compactor.NeededAfter = func(ctx context.Context, log commitlog.Folder) (sinks.Position, error) {
			progress, err := ledger.ReadProgress(ctx, root, log.Group(), cfg.KeeperWork)
			return progress.Through[string(log)], err
		}
	}
	return &Store{
		root: root, layout: cfg.Layout, format: cfg.Format, rows: cfg.Rows, ledgers: ledger.NewReader(root), compactor: compactor,
		writer: datafile.NewWriter(datafile.Config{
			Root: root, Layout: cfg.Layout, Format: cfg.Format, Scratch: cfg.Scratch, Decode: cfg.Decode, Rows: cfg.Rows,
			RollInterval: cfg.RollInterval, RollSize: cfg.RollSize, RollCount: cfg.RollCount,
		}),
	}
}

// Root returns the directory below which the store writes.
func (s *Store) Root() *rootdir.Dir { return s.root }

// Layout returns where records go below the root.
func (s *Store) Layout() *layout.Layout { return s.layout }

// Destination implements sinks.Sink.
func (s *Store) Destination() string { return s.root.String() }

// Close releases the file system.
func (s *Store) Close() error { return s.root.FS().Close() }

// Vet makes the state folder. It returns storage.ErrUnfit if waiting would never make the store work.
func (s *Store) Vet(ctx context.Context) error { return s.root.Vet(ctx, rootdir.StateFolder) }

// Probe implements sinks.Sink.
func (s *Store) Probe(ctx context.Context) error { return s.root.Probe(ctx) }

// Reach implements sinks.Inspector.
func (s *Store) Reach(ctx context.Context) error {
	_, err := s.root.Exists(ctx, ".")
	return err
}

// Peek implements sinks.Inspector.
func (s *Store) Peek(ctx context.Context, p sinks.Partition) (sinks.Position, bool, error) {
	p, err := ledger.Resolve(ctx, s.ledgers, p)
	if err != nil {
		return sinks.Position{}, false, err
	}
	return s.ledgers.Head(ctx, ledger.ID{Partition: p})
}

// DirectoryAt returns the URL of the directory that a record of some time, without headers, goes to.
func (s *Store) DirectoryAt(topic string, at time.Time) (string, error) {
	key, err := s.layout.NewPlacer().Place(&kgo.Record{Topic: topic, Timestamp: at})
	return s.root.URL(path.Dir(string(key))), err
}

// NewPreviewer returns what shows where records would be stored, and as what. It writes nothing.
// With fromStored it reads the recorded schemas or the tables, and otherwise it takes the destination to be new.
func (s *Store) NewPreviewer(fromStored bool) sinks.Previewer {
	return s.writer.NewPreviewer(fromStored)
}

// DeadIn counts the letters of a dead-letter file by the time directory that lacks them, as a receipt's DeadIn does.
// It is empty once the file has been replayed or deleted.
func (s *Store) DeadIn(ctx context.Context, group, file string) (map[string]int64, error) {
	return s.writer.DeadIn(ctx, group, rootdir.DeadFile(file))
}

// Replayed is what became, or would become, of one file of dead letters: its URL in File, the counts
// of letters that are Stored and that are still Dead, and the Reason of the first of those.
type Replayed = replay.Result

// Replay sends a consumer group's dead letters through the store again, and calls done after each file.
// A replay that is repeated, killed or raced stores nothing twice. A file that fails does not stop the others.
func (s *Store) Replay(ctx context.Context, group string, dryRun bool, done func(Replayed)) error {
	return s.replayer(group).Run(ctx, dryRun, done)
}

func (s *Store) replayer(group string) replay.Replayer {
	return replay.Replayer{Root: s.root, Group: group, Writer: s.writer, Ledgers: s.ledgers, Compactor: s.compactor}
}

// Conflict is a format.Conflict between the store's new files and stored ones, with the URL of one of those.
type Conflict = conflict.Conflict

// Conflicts compares the format with a sample of the files in the store's directories,
// whoever wrote them. It returns each conflict once, and changes nothing.
func (s *Store) Conflicts(ctx context.Context) ([]Conflict, error) {
	return s.conflictFinder().InDirectories(ctx)
}

// RecentConflicts is Conflicts for the start of a worker, which must not take longer as files pile up.
// It takes the sample from a consumer group's receipts, and lists directories only if those name no file.
func (s *Store) RecentConflicts(ctx context.Context, group string) ([]Conflict, error) {
	return s.conflictFinder().InReceipts(ctx, group)
}

func (s *Store) conflictFinder() conflict.Finder {
	return conflict.Finder{Root: s.root, Ledgers: s.ledgers, Files: s.layout.FilePattern(), Format: s.format, Rows: s.rows}
}
