// Package icebergtest runs the keeper of an Iceberg table on any file system and catalog. The test plays the workers.
// Kafka is an in-process broker whose topic is empty, so a partition is complete as soon as its hour is over.
package icebergtest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/iceberg"
	"sluice/bridge/internal/keeper"
	"sluice/bridge/internal/keepertest"
	"sluice/bridge/kafka"
	"sluice/bridge/markers"
	"sluice/bridge/metrics"
	"sluice/bridge/tables"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/binding"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/maintenance"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/internal/value"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage"
)

// Every lake has these.
const (
	Topic   = "logs"
	Group   = "lake"
	topicID = "AAAAAAAAAAAAAAAAAAAAAQ"
)

// Around is sinktest.Faulty.Around.
type Around = func(sinktest.Call) error

// Servers are what lakes share.
type Servers struct {
	FS      storage.FS
	Address string // before a path in its URL
	NewRoot func(testing.TB) string

	// NewCatalog returns a client whose calls pass through around, if that is not nil.
	NewCatalog func(t testing.TB, root *rootdir.Dir, around Around) catalog.Catalog

	// Readers return the column n of a table, each as another engine reads it.
	Readers map[string]func(t testing.TB, table string) []int64

	kafka *kafka.Cluster
}

// StartBroker must come before the first lake.
func (s *Servers) StartBroker(t testing.TB) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, Topic, "positions"))
	sinktest.Scene{T: t}.Must(err)
	t.Cleanup(broker.Close)
	s.kafka = &kafka.Cluster{Brokers: broker.ListenAddrs(), PositionsTopic: "positions"}
}

// Lake is one sink, whose table has the columns n and at.
type Lake struct {
	sinktest.Scene
	Servers *Servers

	// These may be changed before the first delivery.
	Schema      string
	PartitionBy string

	// These may be changed between two keepers.
	Tables     tables.Settings
	History    time.Duration
	TargetSize int64
	Horizon    time.Duration
	Now        func() time.Time

	// Want has the numbers that the table must hold, once it has all deliveries.
	Want map[int64]bool

	direct *iceberg.Sink // without faults
	worker sinks.Sink
	leases map[int32]*sinks.Lease
	next   map[int32]int64 // offset, by partition
	stored int64
}

var lakes atomic.Int64

// NewLake returns an empty one, partitioned by the hour.
func (s *Servers) NewLake(t testing.TB) *Lake {
	return &Lake{
		Scene: sinktest.Scene{T: t, FS: s.FS, Root: s.NewRoot(t)}, Servers: s, PartitionBy: "hour(at)",
		Schema:     `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}]}`,
		Tables:     tables.Settings{Table: fmt.Sprintf("default.lake_%d_%d", time.Now().Unix(), lakes.Add(1)), TableInterval: time.Minute},
		TargetSize: 1 << 20, Horizon: time.Hour, Now: time.Now, Want: map[int64]bool{}, leases: map[int32]*sinks.Lease{}, next: map[int32]int64{},
	}
}

// Sink returns the sink as a new process sees it that reaches the file system and the catalog through around, if that is not nil.
func (l *Lake) Sink(around Around) *iceberg.Sink {
	fs := l.FS
	if around != nil {
		fs = sinktest.Faulty{FS: fs, Around: around}
	}
	root := rootdir.New(fs, l.Servers.Address, l.Root)
	paths, err := layout.New(layout.Options{Path: l.Root})
	l.Must(err)
	sink := &iceberg.Sink{
		Settings: iceberg.Settings{TableHistory: l.History}, Tables: l.Tables, Name: "lake", Root: root, Layout: paths, GroupID: Group,
		Catalog: l.Servers.NewCatalog(l.T, root, around), Markers: markers.Sink{Name: "lake", Root: root, GroupID: Group, Topics: []string{Topic}},
		Maintenance: maintenance.Config{
			Horizon: l.Horizon, Merger: format.NewMerger(nil, 1<<26), Scratch: scratch.NewSpace(l.T.TempDir(), 1<<30, 1<<30), TargetSize: l.TargetSize, Now: l.Now,
		},
	}
	l.T.Cleanup(sink.Catalog.Close)
	by, err := binding.ParsePartitionBy(l.PartitionBy)
	l.Must(err)
	cfg := rows.Config{Parse: (*value.Tree).ParseJSON, FromJSON: true, Content: rows.FixedColumns, Table: binding.New(binding.Config{
		Catalog: sink.Catalog, TableOf: sink.TableOf, PartitionBy: by, Properties: sink.NewTableProperties(), Refresh: time.Hour, MayCreate: sink.MayCreate,
	})}
	cfg.Declared, err = schema.Read(l.Schema)
	l.Must(err)
	cfg.NewFormat, err = format.NewForRows(format.Options{Name: "parquet", Codec: "snappy", Memory: 1 << 26})
	l.Must(err)
	sink.Rows, err = rows.New(cfg)
	l.Must(err)
	return sink
}

// Direct returns the sink as the test itself sees it.
func (l *Lake) Direct() *iceberg.Sink {
	if l.direct == nil {
		l.direct = l.Sink(nil)
	}
	return l.direct
}

// RestartWorker has the next delivery made by a new process, which reads the table afresh.
func (l *Lake) RestartWorker() { l.worker, l.leases = nil, map[int32]*sinks.Lease{} }

// Deliver commits so many transactions on a partition, each with two rows of one time.
func (l *Lake) Deliver(partition int32, at time.Time, transactions int) {
	l.T.Helper()
	for range transactions {
		fields := fmt.Sprintf(`"at":%d`, at.UnixMicro())
		l.DeliverRows(partition, fields, fields)
	}
}

// DeliverRows commits one transaction. Each row is the next number as n, and some further fields in JSON.
func (l *Lake) DeliverRows(partition int32, fields ...string) {
	l.T.Helper()
	ctx := l.T.Context()
	var records []*kgo.Record
	for _, further := range fields {
		records = append(records, &kgo.Record{Topic: Topic, Partition: partition, Offset: l.next[partition], Value: fmt.Appendf(nil, `{"n":%d,%s}`, l.stored, further)})
		l.Want[l.stored] = true
		l.stored++
		l.next[partition]++
	}
	if l.worker == nil {
		sink := l.Sink(nil)
		l.worker = l.RowWorker(l.Servers.Address, sink.Layout, sink.Rows, l.Horizon, batches.Work)
	}
	if l.leases[partition] == nil {
		lease, err := sinktest.ClaimOf(ctx, l.worker, sinks.Partition{Group: Group, Topic: Topic, TopicID: topicID, Number: partition})
		l.Must(err)
		l.leases[partition] = lease
	}
	d := l.leases[partition].Begin()
	defer d.Close()
	for rest := records; len(rest) > 0; {
		n, err := d.Take(rest) // none, while it binds the table
		if l.Must(err); n == 0 {
			time.Sleep(time.Millisecond)
		}
		rest = rest[n:]
	}
	_, err := d.Deliver(ctx, sinks.Span{From: records[0].Offset, To: l.next[partition]})
	l.Must(err)
}

// Keeper is a keeper whose rounds the test runs.
type Keeper struct {
	keepertest.Keeper
	Metrics *metrics.Component
}

// Keeper returns a new process's keeper. Around is as for Sink.
func (l *Lake) Keeper(around Around) Keeper {
	sink, m := l.Sink(around), metrics.NewRegistry(zerolog.Nop()).Add(metrics.Sink, "lake", "file", []string{Topic})
	k := keepertest.New(l.T, keeper.Config{
		Kafka: l.Servers.kafka, GroupID: Group, Metrics: m, Steps: []keeper.Step{iceberg.NewStep(sink, l.Servers.kafka, m)},
	}, Topic, sink.Root)
	return Keeper{k, m}
}

// Warning returns the last thing that the keeper has announced, or "".
func (k Keeper) Warning() string { return k.Metrics.Status().LastError }

// Keep has a new keeper run a round, which must succeed, and returns its Warning.
func (l *Lake) Keep() string {
	l.T.Helper()
	k := l.Keeper(nil)
	defer k.Close()
	l.Must(k.Round())
	return k.Warning()
}
