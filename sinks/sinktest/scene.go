package sinktest

import (
	"context"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/commitlog"
	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/storage"
	"sluice/sinks/store"
)

// Partition is the one that every scene stores.
var Partition = sinks.Partition{Group: "group", Topic: "logs", TopicID: "id", Number: 3}

// Scene is an empty directory of a file system.
type Scene struct {
	T    testing.TB
	FS   storage.FS
	Root string

	owner owner // of the commit log that Sink writes to
}

// Must ends the test on an error.
func (s Scene) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Store returns a worker's own store, with hourly directories, that reaches the scene through fs.
func (s Scene) Store(fs storage.FS, changes ...func(*store.Config)) *store.Store {
	return store.New(s.config(fs, changes...))
}

// Worker is Store for a test of what follows the workers. It takes the settings that concern such work.
func (s Scene) Worker(l *layout.Layout, horizon time.Duration, keeperWork string, decode sinks.Decode) sinks.Sink {
	return s.Store(s.FS, func(cfg *store.Config) {
		cfg.Layout, cfg.ReceiptHorizon, cfg.KeeperWork, cfg.Decode = l, horizon, keeperWork, decode
	})
}

// RowWorker is Worker for rows, on the file system with an address.
func (s Scene) RowWorker(address string, l *layout.Layout, mapper *rows.Mapper, horizon time.Duration, keeperWork string) sinks.Sink {
	return s.Store(s.FS, func(cfg *store.Config) {
		cfg.Address, cfg.Layout, cfg.Rows, cfg.Format, cfg.ReceiptHorizon, cfg.KeeperWork = address, l, mapper, mapper.Format(), horizon, keeperWork
	})
}

func (s Scene) config(fs storage.FS, changes ...func(*store.Config)) store.Config {
	hourly, err := layout.New(layout.Options{Path: s.Root + "/%H"})
	s.Must(err)
	text, err := format.New(format.Options{Name: "text", Codec: "none"})
	s.Must(err)
	cfg := store.Config{FS: fs, Layout: hourly, Format: text, Scratch: scratch.NewSpace(s.T.TempDir(), 1<<30, 1<<30), ReceiptHorizon: time.Hour}
	for _, change := range changes {
		change(&cfg)
	}
	return cfg
}

// Records returns the records from one offset up to another. Each holds its
// offset as its body, and their times flip between two hours.
func Records(from, to int64) (records []*kgo.Record) {
	for offset := from; offset < to; offset++ {
		records = append(records, &kgo.Record{
			Topic: Partition.Topic, Partition: Partition.Number, Offset: offset,
			Value: strconv.AppendInt(nil, offset, 10), Timestamp: time.Unix(3600*(offset%2), 0),
		})
	}
	return records
}

// Claim claims the partition for a sink on its own, with no committed offset.
func Claim(ctx context.Context, sink sinks.Sink) (*sinks.Lease, error) {
	return ClaimOf(ctx, sink, Partition)
}

// ClaimOf is Claim for any partition.
func ClaimOf(ctx context.Context, sink sinks.Sink, p sinks.Partition) (*sinks.Lease, error) {
	return sinks.NewProcessor(sinks.ProcessorConfig{Members: []sinks.Member{{Name: "sink", Sink: sink}}}).Claim(ctx, p, nil, 0)
}

// Deliver stores a run of records, which is not empty, as one transaction.
func Deliver(ctx context.Context, lease *sinks.Lease, records []*kgo.Record) error {
	d := lease.Begin()
	defer d.Close()
	if n, err := d.Take(records); err != nil || n != len(records) {
		return fmt.Errorf("took %d of %d records: %w", n, len(records), err)
	}
	_, err := d.Deliver(ctx, sinks.Span{From: records[0].Offset, To: records[len(records)-1].Offset + 1})
	return err
}

// Work claims the partition, and stores what is left up to end in transactions of a given size.
func Work(ctx context.Context, sink sinks.Sink, end, size int64) error {
	lease, err := Claim(ctx, sink)
	if err != nil {
		return err
	}
	for at := lease.Start.Offset; at < end && err == nil; at += size {
		err = Deliver(ctx, lease, Records(at, min(at+size, end)))
	}
	return err
}

// Walk returns the paths of everything below the root, relative to it. Those of directories end in a slash.
func (s Scene) Walk() []string { return s.walk("") }

func (s Scene) walk(dir string) (paths []string) {
	entries, err := s.FS.List(s.T.Context(), path.Join(s.Root, dir))
	s.Must(err)
	for _, e := range entries {
		if name := dir + e.Name; e.Dir {
			paths = append(append(paths, name+"/"), s.walk(name+"/")...)
		} else {
			paths = append(paths, name)
		}
	}
	return paths
}

// Read returns the content of a file below the root.
func (s Scene) Read(name string) string {
	f, err := s.FS.Open(s.T.Context(), path.Join(s.Root, name))
	s.Must(err)
	defer f.Close()
	data, err := io.ReadAll(f)
	s.Must(err)
	return string(data)
}

// Visible returns the files that a reader sees.
func (s Scene) Visible() (names []string) {
	for _, name := range s.Walk() {
		if !strings.HasPrefix(name, "_") && !strings.HasSuffix(name, "/") {
			names = append(names, name)
		}
	}
	return names
}

// Copies adds to copies how often a reader sees each offset.
func (s Scene) Copies(copies map[int64]int) map[int64]int {
	for _, name := range s.Visible() {
		for line := range strings.Lines(s.Read(name)) {
			offset, err := strconv.ParseInt(strings.TrimSuffix(line, "\n"), 10, 64)
			if err != nil || !strings.HasSuffix(line, "\n") {
				s.T.Fatalf("%s holds the torn line %q", name, line)
			}
			copies[offset]++
		}
	}
	return copies
}

// WantOnce requires that a reader sees each offset below end once, and nothing else.
func (s Scene) WantOnce(end int64) {
	s.T.Helper()
	copies := s.Copies(map[int64]int{})
	for offset := range end {
		if copies[offset] != 1 {
			s.T.Fatalf("offset %d is visible %d times in %q", offset, copies[offset], s.Visible())
		}
	}
	if len(copies) != int(end) {
		s.T.Fatalf("%d offsets are visible, want %d", len(copies), end)
	}
}

// WantSettled is WantOnce, and requires that the receipts agree and that nothing is left staged.
func (s Scene) WantSettled(end int64) {
	s.T.Helper()
	s.WantOnce(end)
	for _, name := range s.Walk() {
		if strings.Contains(name, "/_staged/_") {
			s.T.Fatalf("%s is left staged", name)
		}
	}
	var at int64
	for _, r := range s.receiptsIn(s.logFolder()) {
		if r.From == r.To {
			continue
		}
		if r.From != at || r.Records != r.To-r.From {
			s.T.Fatalf("after offset %d comes the receipt %+v", at, r)
		}
		at = r.To
	}
	if at != end {
		s.T.Fatalf("the receipts end at %d, want %d", at, end)
	}
}

func (s Scene) receiptsIn(folder commitlog.Folder) []receipt.Receipt {
	receipts, err := commitlog.New(rootdir.New(s.FS, "", s.Root), folder).Published(s.T.Context())
	s.Must(err)
	return receipts
}
